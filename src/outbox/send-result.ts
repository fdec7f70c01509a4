import { FEEDBACK } from "../nip90/kinds.js";
import type { WriteUrgency } from "../store/store.js";
import type { OutboxRow, Refusal, SentResultRow } from "../store/tables/outbox-table.js";
import type { Transaction } from "../store/transaction.js";
import { isReference } from "./large-items.js";
import type { OutboxDeps } from "./outbox-deps.js";

/**
 * How an attempt to send an outbox row ended. A `postponed` row has only the events that are still to send, and is due
 * again after `delay` milliseconds.
 */
export type SendResult =
  | { type: "sent"; row: OutboxRow }
  | { type: "postponed"; row: OutboxRow; delay: number }
  | { type: "refused"; row: OutboxRow; refusal: Refusal };

export type SaveSendResult = (result: SendResult, urgency: WriteUrgency) => Promise<void>;

/** Whether a message has done its work without this event. That is so for feedback after its first, but not for a chunk. */
export function isFollowUp({ letter, events }: OutboxRow, id: string | undefined): boolean {
  return id !== letter && events.some((event) => event.id === id && "kind" in event && event.kind === FEEDBACK);
}

/** Returns a function that records send results. Those of one group commit are written together. */
export function sendResultSaver({ store, onDelivered }: Pick<OutboxDeps, "store" | "onDelivered">): SaveSendResult {
  return store.batch<SendResult, void>(async (tx, results) => {
    const sent = results.flatMap((one) => (one.type === "sent" ? [one.row] : []));
    const postponed = results.flatMap((one) =>
      one.type === "postponed" ? [{ ...one.row, dueAt: tx.now + one.delay }] : [],
    );
    const removed = sent.length > 0 ? await tx.outbox.remove(sent) : [];
    const large = sent.flatMap(({ letter, events }) => (events.some(isReference) ? letter : []));
    if (large.length > 0) await tx.outbox.removeItems(large);
    if (postponed.length > 0) await tx.outbox.postpone(postponed);
    const delivered = await markDelivered(tx, removed, postponed);
    if (delivered.length > 0) await onDelivered?.(tx, delivered);
    for (const one of results) if (one.type === "refused") await tx.outbox.markRefused(one.row, one.refusal);
    return undefined;
  });
}

/**
 * Returns the results that have just been delivered, each once. Usually all of a result's rows were removed together,
 * and this needs no statement.
 */
async function markDelivered(
  tx: Transaction,
  removed: SentResultRow[],
  postponed: OutboxRow[],
): Promise<SentResultRow[]> {
  const remaining = new Map<string, number>();
  for (const { letter, copies } of removed) remaining.set(letter, (remaining.get(letter) ?? copies) - 1);
  const withRows = [
    ...[...remaining].flatMap(([letter, rows]) => (rows > 0 ? letter : [])),
    // These rows' results were accepted, and only their later events are still to send.
    ...postponed.flatMap((row) => (row.job && isFollowUp(row, row.events[0]?.id) ? row.letter : [])),
  ];
  const marked = withRows.length > 0 ? await tx.deliveries.markDelivered(withRows) : [];
  return [...new Map([...removed, ...marked].map((row) => [row.letter, row])).values()];
}
