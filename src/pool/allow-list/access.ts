import type { CallName } from "../../rpc/connector.js";

/** The allow-list's name for sending a job request. It is checked against the customer's key. */
export const SUBMIT_REQUEST = "submitJobRequestEvent";

/** The allow-list's name for joining the job stream. */
export const JOIN_STREAM = "join";

/** Followed by a service's id, the allow-list's name for the right to answer under that service's key. */
export const SERVICE_PREFIX = "service:";

/** A node that may make these calls may also join the job stream, which does the same work faster. */
export const POLLING_CALLS: readonly CallName[] = ["getPendingJobs", "acceptJob", "completeJob"];

/**
 * Decides who may do what. `id` is the public key of a node or customer. `action` is a call's name or one of the names
 * above.
 */
export interface Access {
  /** Rejects if the allow-list cannot be read right now. */
  allows(id: string, action: string): Promise<boolean>;
}

/** Allows everything. Used when no allow-list is set. */
export const openAccess: Access = { allows: async () => true };
