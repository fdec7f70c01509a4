import type { Logger } from "../base/logger.js";
import { StoreClosedError } from "./store.js";

/** Lets work on the store go on unwatched. It waits out any outage, so it fails only at shutdown or through a bug. */
export function inBackground(work: Promise<unknown>, log: Logger): Promise<unknown> {
  return work.catch((error: unknown) => {
    if (!(error instanceof StoreClosedError)) log.error({ err: error }, "Work in the background failed.");
  });
}
