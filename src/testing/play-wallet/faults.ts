import type { Nip47Method } from "../../wallet/nip47.js";

/** What goes wrong between a wallet and its user. Each is asked anew every time, so a test can change its mind. */
export interface PlayFaults {
  /** Whether the request is lost before the wallet sees it. */
  loseRequest?(method: Nip47Method): boolean;
  /** A NIP-47 error code to answer with, instead of doing what is asked. */
  refuse?(method: Nip47Method): string | undefined;
  /** The delay of each copy of the reply: `[]` drops it, `[500]` delays it, and `[0, 0]` duplicates it. */
  reply?(method: Nip47Method): number[];
  /** The same, for a notification. */
  notification?(): number[];
}
