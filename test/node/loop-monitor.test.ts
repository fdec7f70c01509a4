import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../../src/base/clock.js";
import { LoopMonitor } from "../../src/node/pool/loop-monitor.js";
import { FakeClock } from "../support/fake-clock.js";

/** Beats for a minute with these runs open, and then blocks for ten. Returns by how many seconds that is overdue. */
async function overdueAfter(open: number[], { ended = 0, started = 0 } = {}) {
  const clock = new FakeClock();
  const monitor = new LoopMonitor();
  const blocked = new AbortController();
  let last: number | undefined;
  monitor.noteRun(ended);
  void monitor.beat(clock, blocked.signal, () => open);
  void new LoopMonitor(monitor.memory).watch("node", clock, async (_, overdue) => {
    last = overdue / SECOND;
  });
  await clock.advance(MINUTE + 1);
  expect(last).toBeUndefined();
  monitor.noteRun(started);
  blocked.abort();
  await clock.advance(10 * MINUTE);
  return last;
}

test.for([
  ["the longest time-out of the open runs", [SECOND, 4 * MINUTE], {}, 360],
  ["that of a run that began since the last beat", [SECOND], { started: 8 * MINUTE }, 120],
  ["no run that has ended", [MINUTE], { ended: 60 * MINUTE }, 540],
] as const)("a block is overdue by %s", async ([, open, runs, seconds]) => {
  expect(await overdueAfter([...open], runs)).toBeCloseTo(seconds, -1);
});

test("a block is not overdue within a run's time-out, nor while no run is open", async () => {
  expect([await overdueAfter([15 * MINUTE]), await overdueAfter([], { ended: SECOND })]).toEqual([0, 0]);
});
