import { type Clock, DAY, MINUTE, minuteOf, repeat, SECOND } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { type Limits, TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import type { Outbox } from "../../outbox/outbox.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import type { ClockSteps } from "../../store/clock-steps.js";
import type { Database } from "../../store/drivers/database.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { Transaction } from "../../store/transaction.js";
import type { Admission } from "../jobs/admission.js";
import type { JobSweeper } from "../jobs/job-sweeper.js";
import type { ServiceListings } from "../nodes/service-listings.js";
import { RENAME_WAIT, removeRenamedRunners } from "../routing/renamed-runners.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";

const PAGE_SIZE = 1000;
/** How long nodes get to reconnect after an outage of the pool before their runners and listings are removed. */
const RUNNER_GRACE = 5 * MINUTE;

export interface HousekeepingDeps {
  store: Store;
  database: Database;
  clockSteps: ClockSteps;
  limits: Limits;
  admission: Admission;
  registry: RunnerRegistry;
  sweeper: JobSweeper;
  listings: ServiceListings;
  outbox: Outbox;
  relays: RelaySet;
  clock: Clock;
  log: Logger;
}

/** Starts the pool's periodic upkeep, which runs until the signal aborts. */
export function startHousekeeping(deps: HousekeepingDeps, signal: AbortSignal): void {
  const { clock, log } = deps;
  void repeat(clock, 5 * SECOND, signal, () => inBackground(refresh(deps), log));
  void repeat(clock, MINUTE, signal, () =>
    inBackground(
      prune(deps).then(() => shrink(deps)),
      log,
    ),
  );
}

/** Picks up what other pool processes have stored, in case a notification was lost, and closes idle connections. */
async function refresh({ store, admission, registry, outbox, relays }: HousekeepingDeps): Promise<void> {
  admission.openJobs = await store.read((tables) => tables.jobs.countOpen());
  await registry.load();
  await outbox.sweep();
  relays.closeIdle();
}

/** Deletes the rows that are past their retention. */
async function prune({ store, sweeper, listings, outbox, clockSteps, log }: HousekeepingDeps): Promise<void> {
  const unsent = await store.write(async (tx) => {
    if (!clockSteps.settled) return [];
    const absent = tx.now - TIMING.absence;
    const stale = tx.now - 2 * TIMING.requestTtl;
    if (sweeper.uptime > RUNNER_GRACE) {
      await tx.runners.prune(absent);
      await listings.withdrawStale(tx);
    }
    if (sweeper.uptime > RENAME_WAIT) await removeRenamedRunners(tx);
    await tx.nodes.prune(absent);
    await tx.outgoingRequests.prune(tx.now - TIMING.retention);
    await tx.payments.prune(tx.now - TIMING.retention);
    await tx.allowances.prune(Math.floor(tx.now / DAY) - 1);
    await tx.jobCounters.prune(tx.now - DAY);
    await tx.workers.prune(absent);
    await tx.processes.prune(absent);
    await tx.customers.prune(minuteOf(stale), stale);
    return tx.outbox.prune(tx.now);
  });
  for (const { destination, count } of unsent.filter(({ destination }) => outbox.isOwn(destination))) {
    log.error({ to: destination, count }, "Events were given up, since the relay never took them.");
  }
  const pruneJobs = async (tx: Transaction): Promise<number> =>
    clockSteps.settled ? tx.jobs.prune(tx.now - TIMING.retention, PAGE_SIZE) : 0;
  while ((await store.write(pruneJobs)) > 0);
}

/** Deletes the oldest refused jobs beyond their limit, and gives unused disk space back. */
async function shrink({ store, database, limits, log }: HousekeepingDeps): Promise<void> {
  while ((await store.write((tx) => tx.jobs.pruneRefused(limits.storedRefusals, PAGE_SIZE))) > 0);
  await database.shrink?.().catch((error) => log.warn(`The database's file could not be shrunk: ${messageOf(error)}`));
}
