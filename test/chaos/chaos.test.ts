import { expect, test } from "vitest";
import { MINUTE } from "../../src/base/clock.js";
import { POSTGRES_BIN } from "../support/databases.js";
import { explain, runChaos } from "./chaos.js";

test.concurrent.for([
  { pools: 1, postgres: false, faults: 15 },
  { pools: 2, postgres: true, faults: 16 },
])(
  "one round of every fault costs no job and no sat: %o",
  { timeout: 5 * MINUTE },
  async (options, { signal, skip }) => {
    skip(options.postgres && !POSTGRES_BIN, "PostgreSQL's server is not installed.");
    const outcome = await runChaos({ ...options, jobs: 200, seed: 1, signal });
    expect(Object.values(outcome.breaches).flat(), explain(outcome.breaches, outcome.history)).toEqual([]);
    expect(outcome.undelivered).toBeGreaterThan(0);
    expect(outcome.files).toBeGreaterThan(15);
    expect(outcome.payments).toBeGreaterThan(15);
    expect(outcome).toMatchObject({ crashes: [], struck: { "pool kills": 2, "node kills": 3 } });
  },
);
