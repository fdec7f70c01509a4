import type { Owed } from "../../nip90/refund.js";
import type { JobRecord } from "../../store/tables/job-record.js";

/**
 * Returns what is owed for a job that has ended without a result, if anything was paid. The refund waits for the
 * operator if the customer had work done and then cancelled, may have read its undelivered result, or sent
 * more than it was billed.
 */
export function owedFor({ state, account, manualRefund }: JobRecord): Owed | undefined {
  if (state.name !== "finished" || state.outcome === "result" || !account?.paid) return undefined;
  return {
    msats: account.paid + (account.excess ?? 0),
    automatic: !state.abandoned && !manualRefund && !account.excess,
  };
}
