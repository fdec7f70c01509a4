/** What a customer does to the pool, under the name that allow-lists give it. */
export const SUBMIT_REQUEST = "submitJobRequestEvent";

/** Who may do what. `id` is a node's or a customer's public key, and `action` a call's name or `SUBMIT_REQUEST`. */
export interface Access {
  /** Rejects if the answer cannot be had just now. */
  allows(id: string, action: string): Promise<boolean>;
}

export const openAccess: Access = { allows: async () => true };
