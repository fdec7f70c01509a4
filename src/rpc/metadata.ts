/** What our node adds to the calls of `PoolConnector`. Other pools ignore it. */
export const METADATA = {
  /** On `sendJobRequest`: the id of the job whose sub-job this is. */
  parent: "parent-job",
  /** With it: a name for the sub-job, which a re-run of that job would give it too. */
  subJob: "sub-job",
  /** On `getJob`: the caller's count of `newsIn`. The wait ends as soon as the pool's differs. */
  seen: "seen-news",
  /** On `subscribeToEvents`: the call is to fail unless some relay has given its stored events. */
  stored: "needs-stored",
} as const;

/** How many things have happened to a request that its customer may have to act on. */
export function countUpdates(states: readonly { status?: unknown; paymentRequests?: readonly unknown[] }[]): number {
  return states.reduce(
    (sum, { status, paymentRequests = [] }) => sum + Number(status === "ERROR") + paymentRequests.length,
    0,
  );
}
