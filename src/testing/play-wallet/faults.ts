import type { Nip47Method } from "../../wallet/nip47.js";

/** What becomes of a payment on its way through the play network. */
export interface PlayRoute {
  /** For how many milliseconds it stays in flight, even past its invoice's expiry. The wallet then sends no reply. */
  delay?: number;
  /** Whether it fails in the end, for want of a route. */
  fails?: boolean;
}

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
  /** What becomes of a payment on its way. By default it arrives at once. */
  route?(): PlayRoute | undefined;
  /** The delay of each copy of the reply: `[]` drops it, `[500]` delays it, and `[0, 0]` duplicates it. */
  reply?(method: Nip47Method): number[];
  /** The delay of each copy of a notification, as for `reply`. */
  notification?(): number[];
}
