import { expect, test } from "vitest";
import { MINUTE } from "../../src/base/clock.js";
import { POSTGRES_BIN } from "../support/databases.js";
import { runChaos } from "./chaos.js";

const NONE = { lost: 0, "answered twice": 0, "answered wrongly": 0, leaked: 0 };

test.concurrent.for([
  { pools: 1, postgres: false, faults: 9 },
  { pools: 2, postgres: true, faults: 10 },
])("one round of every fault costs no job: %o", { timeout: 5 * MINUTE }, async (options, { signal, skip }) => {
  skip(options.postgres && !POSTGRES_BIN, "PostgreSQL's server is not installed.");
  const outcome = await runChaos({ ...options, jobs: 200, seed: 1, signal });
  expect(outcome).toMatchObject({ breaches: NONE, crashes: [], struck: { "pool kills": 2, "node kills": 3 } });
});
