import type { CallName } from "../../rpc/connector.js";

/** What a customer does to the pool, under the name that allow-lists give it. */
export const SUBMIT_REQUEST = "submitJobRequestEvent";

/** The job stream's name in an allow-list. */
export const JOIN_STREAM = "join";

/** With a service's id after it: the right to answer under that service's key. */
export const SERVICE_PREFIX = "service:";

/** A node that may make these calls gains nothing by the stream but speed, so it may join that too. */
export const POLLING_CALLS: readonly CallName[] = ["getPendingJobs", "acceptJob", "completeJob"];

/** Who may do what. `id` is a node's or a customer's public key, and `action` a call's name or one of the above. */
export interface Access {
  /** Rejects if the answer cannot be had just now. */
  allows(id: string, action: string): Promise<boolean>;
}

export const openAccess: Access = { allows: async () => true };
