import { MINUTE } from "../../base/clock.js";
import type { RunnerRecord } from "../../store/tables/runner-table.js";
import type { Transaction } from "../../store/transaction.js";

/** How long a node has to come back before another runner may take the place of one of its own. */
export const RENAME_WAIT = MINUTE;
/** A new node may start before the one that it replaces has stopped, as in a rolling deployment. */
const HANDOVER = 5 * MINUTE;

/**
 * Removes the priced runners that have come back under another name on a node with a new key, so that their invoiced
 * jobs go to the successor. That is a runner with the same filter and wallet that first joined about when the old one's
 * node left, or later. One that had long run beside it is another service, and gets none of its jobs.
 */
export async function removeRenamedRunners(tx: Transaction): Promise<void> {
  const sellers = (await tx.runners.all()).filter(({ wallet }) => wallet);
  if (sellers.length < 2) return;
  const leases = await tx.workers.leasesByNode();
  const isRenamed = (old: RunnerRecord): boolean => {
    const leftAt = leases.get(old.node);
    if (leftAt === undefined || leftAt > tx.now - RENAME_WAIT) return false;
    const earliest = Math.max(leftAt - HANDOVER, old.joinedAt ?? 0);
    return sellers.some(
      ({ node, name, wallet, queue, joinedAt = 0 }) =>
        wallet === old.wallet &&
        queue === old.queue &&
        name !== old.name &&
        joinedAt > earliest &&
        (leases.get(node) ?? 0) > tx.now,
    );
  };
  for (const { id } of sellers.filter(isRenamed)) await tx.runners.remove(id);
}
