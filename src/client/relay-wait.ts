import { SECOND } from "../base/clock.js";

/** How long the client waits for the other relays once one has answered. */
export const SLOW_RELAY_GRACE = 2 * SECOND;
