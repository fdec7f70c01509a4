import { inBatches } from "../../base/batches.js";
import type { Logger } from "../../base/logger.js";
import type { Store } from "../../store/store.js";
import type { JobCodec } from "../jobs/job-codec.js";
import type { JobWriter } from "../jobs/job-writer.js";
import { recoverJob } from "../jobs/recovery.js";
import type { EarlierAnswers } from "./earlier-answers.js";

const PAGE_SIZE = 1000;
/** Few enough that their results fit into the answer to one query. */
const JOBS_PER_QUERY = 50;

export interface OpenJobRecoveryDeps {
  store: Store;
  writer: JobWriter;
  codec: JobCodec;
  earlierAnswers: EarlierAnswers;
  log: Logger;
}

/**
 * Compares the open jobs with our answers on the relays, in case the database is a restored backup. It starts with the
 * oldest, which were answered first, and stops at a page that lacked nothing, so an ordinary start reads one page.
 */
export async function recoverOpenJobs(deps: OpenJobRecoveryDeps): Promise<void> {
  let total = 0;
  for (let after = 0, found = true; found; ) {
    const page = await deps.store.read((tables) => tables.jobs.openAfter(after, PAGE_SIZE));
    const groups = inBatches(page, JOBS_PER_QUERY).map((group) => group.map(({ seq }) => seq));
    const recovered = (await Promise.all(groups.map((group) => recoverGroup(group, deps)))).flat().filter(Boolean);
    total += recovered.length;
    found = recovered.length > 0;
    after = page.at(-1)?.seq ?? after;
  }
  if (total > 0) deps.log.warn({ jobs: total }, "The relays had answers that this database lacked. It has them now.");
}

async function recoverGroup(numbers: number[], deps: OpenJobRecoveryDeps): Promise<boolean[]> {
  const { store, writer, codec, earlierAnswers } = deps;
  const jobs = await store.read((tables) => tables.jobHistory.findBySeq(numbers));
  return Promise.all(
    [...(await earlierAnswers.ofJobs(jobs))].map(([id, answers]) =>
      writer.withJob(id, (batch) => {
        const entry = batch.get(id);
        return entry ? recoverJob(batch, entry, answers, codec) : false;
      }),
    ),
  );
}
