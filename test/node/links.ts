import { startPolledRig } from "../support/polled-pool.js";
import { startRig } from "../support/rig.js";

/** The two ways for a node to reach its pool. Jobs behave the same over both, except for what polling cannot report. */
export const LINKS = [
  { link: "the job stream", start: startRig, polled: false },
  { link: "polls", start: startPolledRig, polled: true },
];
