import { z } from "zod";
import { parseJson } from "../../base/json.js";
import { sanitizeForPrompt, UNTRUSTED_CONTENT_INSTRUCTION, wrapUntrusted } from "../../base/prompt-fence.js";
import type { ActionMessage } from "../core/action.js";
import type { SignalEvent } from "../core/signal.js";
import type { HistoryEntry } from "../store/room-history.js";
import { isSkip, MAX_LINE, SKIP, transcriptOf } from "./prompt.js";
import type { SignalRule } from "./signal-rule.js";

/** The prompt that `generateResponse` is given for a signal. In a room, `history` ends with the signal's own message. */
export function promptFor(
  signal: SignalEvent,
  { task, decisions }: SignalRule,
  history: readonly HistoryEntry[],
  owner: string | undefined,
): string {
  const { signalType, senderAddress, channelName, projectId, messagePreview = "" } = signal;
  const untrusted = (text: string, label: string): string => wrapUntrusted(sanitizeForPrompt(text, MAX_LINE), label);
  const form = { decision: [...Object.keys(decisions ?? {}), "SKIP"].join(" or "), message: "under 500 characters" };
  return [
    UNTRUSTED_CONTENT_INSTRUCTION,
    `You are an agent on Nostr. ${task}`,
    channelName && `Channel: ${untrusted(channelName, "name")}`,
    projectId && `Repository: ${untrusted(projectId, "address")}`,
    history.length > 1 && `Recent messages:\n${transcriptOf(history.slice(0, -1), owner)}`,
    history.length > 0
      ? `New message:\n${transcriptOf(history.slice(-1), owner)}`
      : `${senderAddress ? `[${senderAddress}]: ` : ""}${untrusted(messagePreview, signalType)}`,
    decisions
      ? `Answer with JSON alone, in this form: ${JSON.stringify(form)}`
      : `Write your response, under 500 characters. If you have nothing to add, answer exactly ${SKIP}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

/**
 * The actions that a model's trimmed answer asks for, or `undefined` if it is not a valid decision. The whole answer must
 * be the decision's JSON, so that a text which only mentions a decision does nothing.
 */
export function actionsFor(signal: SignalEvent, rule: SignalRule, answer: string): ActionMessage[] | undefined {
  const { reply, decisions = {} } = rule;
  if (isSkip(answer)) return [];
  if (reply) return reply(signal, answer);
  const schema = z.object({ decision: z.enum(["SKIP", ...Object.keys(decisions)]), message: z.string().nullish() });
  const { data } = schema.safeParse(parseJson(answer.replace(/^```(?:json)?|```$/g, "")));
  if (!data) return undefined;
  const text = data.message?.trim() ?? "";
  return decisions[data.decision]?.(signal, isSkip(text) ? "" : text) ?? [];
}
