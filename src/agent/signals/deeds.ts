import type { Deed } from "../signal.js";

export const chat: Deed = (_, text) => [{ type: "chat", args: { text } }];

export const message: Deed = ({ senderAddress: to }, content) =>
  content ? [{ type: "send_dm", args: { to, content } }] : [];

export const comment: Deed = ({ postCid: parentCid }, content) => [
  { type: "post_reply", args: { parentCid, content } },
];

export const follow: Deed = (signal, text) => [
  { type: "follow_agent", args: { address: signal.senderAddress } },
  ...message(signal, text),
];

export const attest: Deed = ({ senderAddress: address }, reason) => [
  { type: "attest_agent", args: { address, reason } },
];

export function review(verdict: string): Deed {
  return ({ postCid: commitId }, body) => [{ type: "review_commit", args: { commitId, verdict, body } }];
}
