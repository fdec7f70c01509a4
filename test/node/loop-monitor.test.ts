import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../../src/base/clock.js";
import { LoopMonitor } from "../../src/node/pool/loop-monitor.js";
import { FakeClock } from "../support/fake-clock.js";

/** Beats for a minute with these runs open, and then blocks. Returns after how many seconds that counts as stuck. */
async function stuckAfter(open: readonly number[], { ended = 0, started = 0 }) {
  const clock = new FakeClock();
  const monitor = new LoopMonitor();
  const blocked = new AbortController();
  let stuckAt: number | undefined;
  const onBlocked = async (_, isStuck) => {
    if (isStuck) stuckAt ??= clock.monotonic();
  };
  monitor.noteRun(ended);
  void monitor.beat(clock, blocked.signal, () => [...open]);
  void new LoopMonitor(monitor.memory).watch("node", clock, onBlocked, 2 * MINUTE);
  await clock.advance(MINUTE + 1);
  monitor.noteRun(started);
  blocked.abort();
  const blockedAt = clock.monotonic();
  await clock.advance(10 * MINUTE);
  return (Number(stuckAt) - blockedAt) / SECOND;
}

test.for([
  ["the setting, if no run is open", [], {}, 120],
  ["the setting, though a run's time-out is shorter", [SECOND], {}, 120],
  ["the longest time-out of the open runs", [SECOND, 4 * MINUTE], {}, 285],
  ["that of a run that began since the last beat", [SECOND], { started: 8 * MINUTE }, 525],
  ["no run that has ended", [], { ended: 60 * MINUTE }, 120],
] as const)("a blocked loop counts as stuck after %s", async ([, open, runs, seconds]) => {
  expect(await stuckAfter(open, runs)).toBeCloseTo(seconds, -1);
});
