import type { Copy } from "../store/letters.js";
import type { Store, Urgency } from "../store/store.js";

/** How an attempt to send a copy ended. */
export type Settlement =
  { type: "sent"; copy: Copy } | { type: "postponed"; copy: Copy } | { type: "refused"; copy: Copy; reason: string };

export type Settle = (settlement: Settlement, urgency: Urgency) => Promise<void>;

export function settler(store: Store): Settle {
  return store.batch<Settlement, void>(async (tx, settlements) => {
    const sent = settlements.flatMap((one) => (one.type === "sent" ? [one.copy] : []));
    const postponed = settlements.flatMap((one) => (one.type === "postponed" ? [{ ...one.copy, dueAt: tx.now }] : []));
    if (sent.length > 0) await tx.letters.remove(sent);
    if (postponed.length > 0) await tx.letters.postpone(postponed);
    for (const one of settlements) if (one.type === "refused") await tx.letters.refuse(one.copy, one.reason);
    return undefined;
  });
}
