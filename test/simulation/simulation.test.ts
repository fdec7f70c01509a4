import { expect, test, vi } from "vitest";
import { MINUTE } from "../../src/base/clock.js";
import { explore, simulate } from "./simulate.js";

const { SEED, SEEDS = 200 } = process.env;
const BATCH = 25;

// A history runs on a fake clock and always ends, so this need only allow for a slow machine.
vi.setConfig({ testTimeout: 20 * MINUTE });

if (SEED) {
  test(`seed ${SEED}`, async () => {
    const { breaches, trace } = await simulate(Number(SEED));
    process.stdout.write(`${trace.join("\n")}\n`);
    expect(breaches).toEqual([]);
  });
} else {
  const firsts = Array.from({ length: Math.ceil(Number(SEEDS) / BATCH) }, (_, index) => index * BATCH);
  test.each(firsts)(`no job is lost, answered twice or leaked in ${BATCH} histories from seed %i`, async (first) => {
    await expect(explore(first, BATCH)).resolves.toBeUndefined();
  });

  test("a seed replays its history exactly, and another seed has another", async () => {
    for (const seed of [1, 2, 3]) {
      const { trace } = await simulate(seed);
      expect((await simulate(seed + 1)).trace).not.toEqual(trace);
      expect((await simulate(seed)).trace).toEqual(trace);
    }
  });
}
