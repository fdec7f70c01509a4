import type { FinishedJobRecovery } from "./finished-job-recovery.js";
import { RefundDestinations, type RefundDestinationsDeps } from "./refund-destinations.js";
import { RefundLedger, type RefundLedgerDeps } from "./refund-ledger.js";

/** The pool's side of a refund. The money is sent by whoever has the wallet: a node, or the `refund` command. */
export type Refunds = Pick<RefundDestinations, "claimed" | "ofProfile"> &
  Pick<RefundLedger, "begin" | "resume" | "end" | "settleByHand">;

export function createRefunds(
  deps: RefundDestinationsDeps & RefundLedgerDeps,
  finishedJobs: FinishedJobRecovery,
): Refunds {
  const destinations = new RefundDestinations(deps);
  const ledger = new RefundLedger(deps);
  return {
    claimed: (job, customer) => destinations.claimed(job, customer),
    ofProfile: (customer) => destinations.ofProfile(customer),
    async begin(job, payments, bolt11, wallet) {
      await finishedJobs.bookEarlierRetry(job);
      return ledger.begin(job, payments, bolt11, wallet);
    },
    resume: (job, wallet, recover) => ledger.resume(job, wallet, recover),
    end: (job, hash, outcome) => ledger.end(job, hash, outcome),
    settleByHand: (job, payments) => ledger.settleByHand(job, payments),
  };
}
