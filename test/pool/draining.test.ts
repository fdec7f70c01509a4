import { expect, test } from "vitest";
import { DEATHS_BEFORE_ALONE } from "../../src/pool/jobs/deadline-transitions.js";
import { Dispatcher } from "../../src/pool/jobs/dispatcher.js";

test.for([1, 8])(
  "a node stops draining once another pool process has taken the job, with %i queues to read",
  async (count) => {
    const dispatcher = new Dispatcher();
    const worker = { load: 1, available: true };
    const slots = { worker, runner: { queue: "shared", id: "own" }, free: 1, prefetch: 0 };
    const record = { state: { name: "queued" }, deaths: DEATHS_BEFORE_ALONE, declinedBy: [], expiresAt: 1 };
    const stored = new Map([["shared", [{ record }]]]);
    const queues = {
      lockFirst: async (queue) => stored.get(queue) ?? [],
      nonEmpty: async (names) => names.filter((name) => stored.has(name)),
    };
    const batch = { touched: [], tx: { now: 0, queues }, addLocked: (jobs) => jobs };
    dispatcher.add(slots);
    await dispatcher.dispatch(batch);
    expect(dispatcher.queuesWithFreeSlots).toEqual(["shared"]);

    stored.clear();
    for (let n = 1; n < count; n++) dispatcher.add({ ...slots, runner: { queue: `q${n}`, id: `r${n}` }, free: 0 });
    await dispatcher.dispatch(batch);
    expect(dispatcher.queuesWithFreeSlots).toEqual(["shared", "own"]);
  },
);
