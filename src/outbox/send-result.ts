import type { Store, WriteUrgency } from "../store/store.js";
import type { OutboxRow } from "../store/tables/outbox-table.js";

/** How an attempt to send a copy ended. */
export type SendResult =
  | { type: "sent"; copy: OutboxRow }
  | { type: "postponed"; copy: OutboxRow }
  | { type: "refused"; copy: OutboxRow; reason: string };

export type SaveSendResult = (result: SendResult, urgency: WriteUrgency) => Promise<void>;

export function sendResultSaver(store: Store): SaveSendResult {
  return store.batch<SendResult, void>(async (tx, results) => {
    const sent = results.flatMap((one) => (one.type === "sent" ? [one.copy] : []));
    const postponed = results.flatMap((one) => (one.type === "postponed" ? [{ ...one.copy, dueAt: tx.now }] : []));
    if (sent.length > 0) await tx.outbox.remove(sent);
    if (postponed.length > 0) await tx.outbox.postpone(postponed);
    for (const one of results) if (one.type === "refused") await tx.outbox.markRefused(one.copy, one.reason);
    return undefined;
  });
}
