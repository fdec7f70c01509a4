import type { Nip47Method } from "../../wallet/nip47.js";

/**
 * Faults to inject between a play wallet and its user. Each function is called for every request or notification, so a
 * test can change the faults as it goes.
 *
 * @example
 * ```ts
 * import type { PlayFaults } from "openagents-node/testing";
 *
 * // Payments go through, but their replies are lost.
 * export const faults: PlayFaults = { reply: (method) => (method === "pay_invoice" ? [] : [0]) };
 * ```
 */
export interface PlayFaults {
  /** Whether the request is lost before the wallet sees it. */
  loseRequest?(method: Nip47Method): boolean;
  /** A NIP-47 error code to answer with, instead of doing what is asked. */
  refuse?(method: Nip47Method): string | undefined;
  /** The delay of each copy of the reply: `[]` drops it, `[500]` delays it, and `[0, 0]` duplicates it. */
  reply?(method: Nip47Method): number[];
  /** The delay of each copy of a notification, as for `reply`. */
  notification?(): number[];
}
