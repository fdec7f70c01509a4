import { DAY } from "../../base/clock.js";
import { describePrice } from "../../client/actions.js";
import { personLabel } from "../nostr/profile-names.js";
import type { LogEntry } from "../store/action-log.js";

const APPROVAL_REPLY = /^\s*(approve|refuse)\s+([0-9a-f]{12})[\s.!]*$/i;

/** The owner's answer about a dangerous action. `id` is the action's id in the log. */
export interface ApprovalReply {
  id: string;
  approved: boolean;
}

/** The direct message that asks the owner to approve an action. */
export function approvalRequestOf(
  { id, type, args, cause, price }: LogEntry,
  requesterName?: string,
  note?: string,
): string {
  const asker = cause.requester
    ? `${cause.trusted ? "" : "A message from "}${personLabel(cause.requester, requesterName)}`
    : "The program";
  return (
    `${asker} wants me to run ${type} with ${escapeInvisible(JSON.stringify(args))}\n` +
    (price ? `It costs up to ${describePrice(price)}. ${cause.doubt ?? ""}`.trim().concat("\n") : "") +
    (note ? `${note}\n` : "") +
    `Answer "approve ${id}" or "refuse ${id}" within a day.`
  );
}

/** Whether an action has waited for so long that the owner can no longer approve it. */
export function isExpired({ status, at }: LogEntry, now: number): boolean {
  return status === "waiting" && now - at > DAY;
}

/** Reads `approve <id>` or `refuse <id>`. A message that says anything more is not a reply. */
export function parseApprovalReply(text: string): ApprovalReply | undefined {
  const [, verb, id] = APPROVAL_REPLY.exec(text) ?? [];
  return id ? { id: id.toLowerCase(), approved: verb?.toLowerCase() === "approve" } : undefined;
}

/** The owner must see everything that is being approved, so invisible characters are shown as escapes. */
function escapeInvisible(json: string): string {
  return json.replace(/[\p{Cf}\p{Zl}\p{Zp}]/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);
}
