import { SECOND, sleep, systemClock } from "../base/clock.js";
import type { OfferedAction } from "../client/actions.js";
import type { Client } from "../client/client.js";
import type { AnyRunner } from "../node/runner/any-runner.js";

const POLL_INTERVAL = 5;
const TIMEOUT = 30 * SECOND;

/** Waits until the client can discover all the runners, and returns their actions. */
export async function untilAnnounced(client: Client, runners: readonly AnyRunner[]): Promise<OfferedAction[]> {
  const names = runners.map((runner) => runner.getMeta().name);
  for (
    const deadline = systemClock.monotonic() + TIMEOUT;
    systemClock.monotonic() < deadline;
    await sleep(systemClock, POLL_INTERVAL)
  ) {
    const actions = await client.actions();
    const found = names.flatMap((name) => actions.find(({ meta }) => meta.name === name) ?? []);
    if (found.length === names.length) return found;
  }
  throw new Error(`The pool did not announce ${names.join(", ")}. Give a \`log\` to see why.`);
}
