import { MINUTE, SECOND } from "../../src/base/clock.js";
import { WALLET_DIALECTS } from "../../src/testing/play-wallet/index.js";
import { scheduleFaults, type Theme } from "./faults.js";
import { breaches, idleSlots, isSettled } from "./invariants.js";
import { Random } from "./random.js";
import { RELAY_BYTES, scheduleWorkload } from "./workload.js";
import { World } from "./world/world.js";

const JOBS = 10;
const FAULTS = 10;
/** Requests are drafted within this time. */
const SPAN = 15 * SECOND;
/** Longer than any lease, so that a second outcome would show. */
const QUIET_PERIOD = 35 * SECOND;
const SETTLE_TIMEOUT = 15 * MINUTE;
/** Of every seven histories, one has steps of the clocks and one has restores. */
const THEME_BY_SEED: (Theme | undefined)[] = [...Array(5), "clocks", "restores"];

/** Runs one history, which the seed determines completely. With an odd seed, the nodes have wallets, of each dialect in turn. */
export async function simulate(seed: number) {
  const random = new Random(seed);
  const size = random.pick([1, 2, 2, 3]);
  const selling = seed % 2 === 1;
  const theme = THEME_BY_SEED[seed % THEME_BY_SEED.length];
  // A restore forgets the latest free jobs and sub-jobs, and a step can begin a new day of free jobs.
  const restores = theme === "restores";
  const world = new World(random, {
    pools: random.pick([1, 1, 2]),
    nodes: size,
    relays: random.between(1, 2),
    deadRelay: seed % 5 === 3,
    latency: random.pick([0, 5, 80]),
    wallets: selling ? Array.from({ length: size }, () => random.pick(["shop", "shop", "rival"])) : [],
    dialect: WALLET_DIALECTS[seed % WALLET_DIALECTS.length],
    // A restore forgets the calls that were stored since the backup, and no relay has them.
    tools: seed % 3 === 0 && !restores,
    allowance: selling && !theme ? random.pick([0, 0, 2]) : 0,
  });
  const { clock, nodes } = world;
  try {
    if (random.chance(0.3)) for (const node of nodes) node.key = random.pick(nodes).key;
    for (const host of world.hosts) host.restartDelay = () => 100 + random.duration(30 * SECOND);
    // The first relay refuses large results. A second one may take them.
    const strict = random.chance(0.7) ? world.relays.slice(0, 1) : world.relays;
    for (const { faults } of strict) faults.sizeLimit = { bytes: RELAY_BYTES, manner: "strfry" };
    await world.start();

    const faultsEnd = scheduleFaults(world, scheduleWorkload(world, SPAN, JOBS, !restores), FAULTS, theme);
    await clock.advance(SPAN + SECOND);
    // A job that may go untaken can look settled, and then be taken after all.
    for (let calm = 0; (calm < QUIET_PERIOD || clock.now() < faultsEnd) && clock.now() < faultsEnd + SETTLE_TIMEOUT; ) {
      await clock.advance(5 * SECOND);
      calm = nodes.every(({ joined }) => joined) && (await isSettled(world)) ? calm + 5 * SECOND : 0;
    }
    return { breaches: [...(await breaches(world)), ...(await idleSlots(world))], trace: world.trace };
  } finally {
    await world.end();
  }
}

/** Throws at the first seed that breaches an invariant. */
export async function explore(first: number, count: number) {
  for (let seed = first; seed < first + count; seed++) {
    const { breaches } = await simulate(seed);
    if (breaches.length === 0) continue;
    throw new Error(
      `Seed ${seed} breaches the job contract:\n  ${breaches.join("\n  ")}\n` +
        `Replay it, with its trace: SEED=${seed} npx vitest run test/simulation/simulation.test.ts`,
    );
  }
}
