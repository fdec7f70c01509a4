import { startPolledRig } from "../support/polled-pool.js";
import { startRig } from "../support/rig.js";

/** The ways in which a node can reach its pool. A job's life is the same over each, but for what polls cannot tell. */
export const LINKS = [
  { link: "the job stream", start: startRig, polled: false },
  { link: "polls", start: startPolledRig, polled: true },
];
