import { inBatches } from "../../base/batches.js";
import { MINUTE, SECOND } from "../../base/clock.js";
import type { Logger } from "../../base/logger.js";
import { waitAtMost } from "../../base/timeout.js";
import type { Database } from "../../store/drivers/database.js";
import { inBackground } from "../../store/in-background.js";
import type { JobCodec } from "../jobs/job-codec.js";
import type { JobHold } from "../jobs/job-hold.js";
import type { JobWriter } from "../jobs/job-writer.js";
import { recoverJob } from "../jobs/recovery.js";
import type { EarlierAnswers } from "./earlier-answers.js";
import type { RestoreWait } from "./restore-wait.js";
import { mayBeRolledBack, type RollbackCheckDeps } from "./rollback-check.js";

const PAGE_SIZE = 1000;
/** Few enough that their results fit into the answer to one query. */
const JOBS_PER_QUERY = 50;
/** How long an ordinary start waits for the relays to say which of the open jobs were answered. */
const TIMEOUT = 5 * SECOND;
/** How much longer it waits if a relay has connected, and so is probably just slow or briefly away. */
const SLOW_TIMEOUT = 2 * MINUTE;

export interface OpenJobRecoveryDeps extends RollbackCheckDeps {
  writer: JobWriter;
  codec: JobCodec;
  earlierAnswers: EarlierAnswers;
  restoreWait: RestoreWait;
  hold: JobHold;
  log: Logger;
  signal: AbortSignal;
}

/**
 * Compares the open jobs with our answers on the relays. If the database may be a restored backup, they are held until
 * that is done, and the pool starts meanwhile. An ordinary start waits for it, but not for long.
 */
export async function recoverOpenJobs(deps: OpenJobRecoveryDeps, database: Database): Promise<void> {
  const { store, restoreWait, hold, relays, clock, log } = deps;
  const instance = await database.instance();
  const heldUpTo = await restoreWait.start(instance, !database.uninterrupted && (await mayBeRolledBack(deps)));
  if (heldUpTo !== undefined) {
    hold.upTo = heldUpTo;
    store.on("recovered", () => hold.release());
    void inBackground(recoverHeldJobs(deps, instance, heldUpTo), log);
    return;
  }
  const recovered = inBackground(recoverPages(deps), log).then(() => true);
  await waitAtMost(clock, TIMEOUT, recovered);
  const deadline = clock.monotonic() + SLOW_TIMEOUT;
  while (relays.links.some(({ status }) => status === "connected" || status === "lost")) {
    if ((await waitAtMost(clock, SECOND, recovered)) || clock.monotonic() > deadline) break;
  }
}

/** Each step is stored once it is done. A pool that is stopped sooner takes it again at its next start. */
async function recoverHeldJobs(deps: OpenJobRecoveryDeps, instance: string, upTo: number): Promise<void> {
  const { store, restoreWait, log, signal } = deps;
  await inBackground(recoverPages(deps, upTo), log);
  if (signal.aborted) return;
  await store.write(async (tx) => {
    await tx.restores.save({ instance, time: tx.now, heldUpTo: 0 });
    tx.notify("recovered", {});
  });
  await restoreWait.ended();
  if (!signal.aborted) await store.write((tx) => tx.restores.save({ instance, time: tx.now }));
}

/**
 * Reads the jobs up to this `seq`. Without one, it stops at a page that lacked nothing: the oldest jobs come first, and
 * were answered first.
 */
async function recoverPages(deps: OpenJobRecoveryDeps, upTo?: number): Promise<void> {
  let total = 0;
  for (let after = 0, more = true; more; ) {
    const page = await deps.store.read((tables) => tables.jobs.openAfter(after, PAGE_SIZE));
    const numbers = page.map(({ seq }) => seq).filter((seq) => seq <= (upTo ?? seq));
    const groups = await Promise.all(inBatches(numbers, JOBS_PER_QUERY).map((group) => recoverGroup(group, deps)));
    const recovered = groups.flat().filter(Boolean).length;
    total += recovered;
    more = upTo === undefined ? recovered > 0 : numbers.length > 0;
    after = numbers.at(-1) ?? after;
  }
  if (total > 0) deps.log.warn({ jobs: total }, "The relays had answers that this database lacked. It has them now.");
}

async function recoverGroup(numbers: number[], deps: OpenJobRecoveryDeps): Promise<boolean[]> {
  const { store, writer, codec, earlierAnswers } = deps;
  const jobs = await store.read((tables) => tables.jobHistory.findBySeq(numbers));
  return Promise.all(
    [...(await earlierAnswers.ofJobs(jobs))].map(([id, history]) =>
      writer.withHeldJob(id, (batch) => {
        const entry = batch.get(id);
        return entry ? recoverJob(batch, entry, history, codec) : false;
      }),
    ),
  );
}
