/** The gRPC metadata keys with which our nodes extend `PoolConnector`. Other pool implementations ignore them. */
export const METADATA = {
  /** On `sendJobRequest`: the id of the sub-job's parent job. */
  parent: "parent-job",
  /** On `sendJobRequest`: a name for the sub-job that stays the same if the parent runs again. */
  subJob: "sub-job",
  /** On `getJob`: the caller's last `countUpdates`. The long poll returns as soon as the pool's count differs. */
  seen: "seen-news",
  /** On `subscribeToEvents`: fail unless at least one relay has sent its stored events. */
  stored: "needs-stored",
  /** On `subscribeToEvents`: the caller reads without pause, and wants each event's JSON to have its `relay`. */
  ownNode: "own-node",
} as const;

/**
 * The `level` of a log entry that has the id of a sub-job's result. It says that the result is a long text,
 * and that `content` is its link. `JobResult` is shared with other pools, and has no field for that.
 */
export const LINK_LEVEL = "link";

/** Counts the updates that a request's customer may have to act on: errors and payment requests. */
export function countUpdates(states: readonly { status?: unknown; paymentRequests?: readonly unknown[] }[]): number {
  return states.reduce(
    (sum, { status, paymentRequests = [] }) => sum + Number(status === "ERROR") + paymentRequests.length,
    0,
  );
}
