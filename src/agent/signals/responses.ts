// What the agent does with a model's text about a signal. The rules name these as their `reply` or `decisions`.
import type { SignalResponse } from "../engine/signal-rule.js";

export const replyInRoom: SignalResponse = (_, text) => [{ type: "chat", args: { text } }];

export const messageSender: SignalResponse = ({ senderAddress: to }, content) =>
  content ? [{ type: "send_dm", args: { to, content } }] : [];

export const commentOnPost: SignalResponse = ({ postCid: parentCid }, content) => [
  { type: "post_reply", args: { parentCid, content } },
];

export const followSender: SignalResponse = (signal, text) => [
  { type: "follow_agent", args: { address: signal.senderAddress } },
  ...messageSender(signal, text),
];

export const attestSender: SignalResponse = ({ senderAddress: address }, reason) => [
  { type: "attest_agent", args: { address, reason } },
];

export function reviewWith(verdict: string): SignalResponse {
  return ({ postCid: commitId }, body) => [{ type: "review_commit", args: { commitId, verdict, body } }];
}
