import type { Store, WriteUrgency } from "../store/store.js";
import type { OutboxRow } from "../store/tables/outbox-table.js";

/** How an attempt to send an outbox row ended. A `postponed` row has only the events that are still to send. */
export type SendResult =
  | { type: "sent"; row: OutboxRow }
  | { type: "postponed"; row: OutboxRow }
  | { type: "refused"; row: OutboxRow; reason: string };

export type SaveSendResult = (result: SendResult, urgency: WriteUrgency) => Promise<void>;

/** Returns a function that records send results. Those of one group commit are written together. */
export function sendResultSaver(store: Store): SaveSendResult {
  return store.batch<SendResult, void>(async (tx, results) => {
    const sent = results.flatMap((one) => (one.type === "sent" ? [one.row] : []));
    const postponed = results.flatMap((one) => (one.type === "postponed" ? [{ ...one.row, dueAt: tx.now }] : []));
    if (sent.length > 0) await tx.outbox.remove(sent);
    if (postponed.length > 0) await tx.outbox.postpone(postponed);
    for (const one of results) if (one.type === "refused") await tx.outbox.markRefused(one.row, one.reason);
    return undefined;
  });
}
