import { setImmediate } from "node:timers/promises";
import { afterEach, expect, test, vi } from "vitest";
import { defineRunner } from "../../src/index.js";
import { PrefetchQueue } from "../../src/node/worker/prefetch-queue.js";
import { startRig } from "../support/rig.js";
import { gate } from "./probe.js";

const { next } = PrefetchQueue.prototype;
const input = (text: string) => [["i", text, "text"]];
const textsFrom = (prefix: string, length: number) => Array.from({ length }, (_, index) => `${prefix} ${index}`);

afterEach(() => vi.restoreAllMocks());

/** Starts a serial runner, and keeps it busy with quick jobs until it prefetches. */
async function startPrefetching(work: (text: string) => unknown) {
  const rig = await startRig();
  const added = vi.spyOn(PrefetchQueue.prototype, "add").mockClear();
  // A busy machine makes any run slow, so every run counts as quick here.
  vi.spyOn(PrefetchQueue.prototype, "next").mockImplementation(function (this: PrefetchQueue) {
    next.call(this, 0);
  });
  const runner = (name: string) =>
    defineRunner({
      name: "serial",
      async run(ctx) {
        await work(ctx.getJobInput().data);
        return `${name}: ${ctx.getJobInput().data}`;
      },
    });
  await rig.join([runner("first")]);
  const sign = (texts: string[]) => texts.map((text) => rig.customer.request("serial", input(text)));
  const ask = (requests) => Promise.all(requests.map(async (one) => (await rig.customer.ask(one)).content));
  await expect.poll(() => ask(sign(textsFrom("warm", 20))).then(() => added.mock.calls.length)).toBeGreaterThan(0);
  return { ...rig, runner, sign, ask };
}

test("a serial runner that prefetches still runs one job at a time, and each once", async () => {
  const steps: string[] = [];
  const { sign, ask } = await startPrefetching(async (text) => {
    steps.push(text);
    await setImmediate();
    steps.push(text);
  });
  steps.length = 0;
  const texts = textsFrom("job", 60);
  expect(await ask(sign(texts))).toEqual(texts.map((text) => `first: ${text}`));
  const starts = steps.filter((_, index) => index % 2 === 0);
  expect(steps).toEqual(starts.flatMap((text) => [text, text]));
  expect(starts.toSorted()).toEqual(texts.toSorted());
});

test("jobs that were prefetched behind a slow one go to another node, and the first node takes jobs again", async () => {
  const { open, opened } = gate();
  const { join, runner, sign, ask, customer } = await startPrefetching((text) => text === "slow" && opened);
  const [slow, ...rest] = sign(["slow", ...textsFrom("job", 10)]);
  const slowAnswer = ask([slow]);
  await customer.feedback(slow, "processing");
  const answers = ask(rest);
  const second = await join([runner("second")]);
  expect(await answers).toEqual(textsFrom("second: job", 10));
  open();
  expect(await slowAnswer).toEqual(["first: slow"]);
  await second.node.stop();
  expect(await ask(sign(textsFrom("last", 3)))).toEqual(textsFrom("first: last", 3));
});

test("after a run that blocked the event loop, the waiting jobs are handed back and not started", () => {
  const queue = new PrefetchQueue({ after: () => () => {} });
  for (let run = 0; run < 100; run++) queue.next(0);
  expect(queue.limit).toBe(32);
  const job = { start: vi.fn(), release: vi.fn() };
  queue.add(job);
  queue.next(13_000);
  expect([job.start.mock.calls.length, job.release.mock.calls.length, queue.limit]).toEqual([0, 1, 0]);
});
