import type { Cancel } from "./clock.js";

const SIGNALS = ["SIGINT", "SIGTERM"] as const;
/** npm passes a terminal's Ctrl-C on to a process that has had it already. */
const DUPLICATE_SIGNAL_WINDOW = 500;

/**
 * Calls `stop` on SIGINT and SIGTERM, with `again` if the operator has asked before. The process exits when the last
 * of all that listen has stopped, since a runner may hold handles that would keep it alive.
 */
export function onShutdown(stop: (again: boolean) => Promise<void>): Cancel {
  let firstAt: number | undefined;
  const ignore = (): void => {
    for (const signal of SIGNALS) process.off(signal, listener);
  };
  const listener = async (signal: NodeJS.Signals): Promise<void> => {
    firstAt ??= performance.now();
    await stop(performance.now() - firstAt > DUPLICATE_SIGNAL_WINDOW);
    ignore();
    if (process.listenerCount(signal) === 0) process.exit();
  };
  for (const signal of SIGNALS) process.on(signal, listener);
  return ignore;
}
