import type { Cancel } from "./clock.js";

const SIGNALS = ["SIGINT", "SIGTERM"] as const;
/** npm forwards a terminal's Ctrl-C to a process that has already had it. A repeat within this time is not a new one. */
const DUPLICATE_SIGNAL_WINDOW = 500;

/**
 * Calls `stop` on SIGINT and SIGTERM, with `again` set on a repeated signal. The process exits once every listener has
 * stopped, since a runner may hold handles that would keep it alive. Returns a function that removes the listener.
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
