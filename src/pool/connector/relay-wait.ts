import { SECOND } from "../../base/clock.js";
import type { AskOptions } from "../../relay-client/relay-set.js";

/** How long a node's call waits for the relays. Once one has answered, a dead relay delays the call only briefly. */
export const RELAY_WAIT: AskOptions = { timeout: 5 * SECOND, grace: SECOND };
