import { startRig } from "../support/rig.js";

/** The ways in which a node can reach its pool. A job's life must be the same over each. */
export const LINKS = [{ link: "the job stream", start: startRig }];
