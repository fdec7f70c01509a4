import type { Logger } from "../base/logger.js";
import { StoreClosedError } from "./store.js";

/**
 * Logs the failure of store work that nobody awaits. The store waits out outages, so such work fails only through a
 * bug, or at shutdown, which is not logged.
 */
export function inBackground(work: Promise<unknown>, log: Logger): Promise<unknown> {
  return work.catch((error: unknown) => {
    if (!(error instanceof StoreClosedError)) log.error({ err: error }, "Work in the background failed.");
  });
}
