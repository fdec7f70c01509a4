import { inBatches } from "../../base/batches.js";
import { type Clock, sleep } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { anyWholeNumber, oneOf } from "../../base/settings/formats.js";
import type { Store } from "../../store/store.js";
import type { HistoryJob, JobSearch } from "../../store/tables/job-history-table.js";
import { type JobPage, type JobQuery, type JobSummary, OPEN_STATES, STATE_FILTERS } from "./admin.js";
import { idPrefix, keyPrefix, optionalArgument, pageSize, requiredArgument } from "./arguments.js";
import { jobSummary } from "./job-views.js";

/**
 * How many jobs one read scans. SQLite reads block the event loop, so a search runs in slices and lets jobs run in
 * between.
 */
const SLICE = 20_000;
const REQUESTS_AT_ONCE = 50;

export interface AdminQueryDeps {
  store: Store;
  clock: Clock;
}

export async function searchJobs({ store, clock }: AdminQueryDeps, query: JobQuery): Promise<JobPage> {
  const search = parseJobQuery(query);
  const limit = optionalArgument("limit", query.limit, pageSize) ?? 50;
  const { first, last } = await store.read((tables) => tables.jobHistory.seqRange());
  const numbers: number[] = [];
  let to = Math.min(optionalArgument("before", query.before, anyWholeNumber) ?? last + 1, last + 1);
  // Find one job more than the page holds, to learn whether there is a next page.
  for (; to > first && numbers.length <= limit; to -= SLICE) {
    const wanted = limit + 1 - numbers.length;
    numbers.push(...(await store.read((tables) => tables.jobHistory.search(search, to - SLICE, to, wanted))));
    if (to - SLICE > first) await sleep(clock, 0);
  }
  const page = numbers.slice(0, limit);
  const jobs: JobSummary[] = [];
  for (const [index, some] of inBatches(page, REQUESTS_AT_ONCE).entries()) {
    if (index > 0) await sleep(clock, 0);
    jobs.push(...(await store.read((tables) => tables.jobHistory.findBySeq(some))).map(jobSummary));
  }
  return { jobs, next: numbers.length > limit ? page.at(-1) : undefined };
}

export async function findJob(store: Store, id: string): Promise<HistoryJob> {
  const start = requiredArgument("The job's id", id, idPrefix);
  const [job, other] = await store.read((tables) => tables.jobHistory.startingWith(start));
  if (!job) throw new SetupError(`This pool has no job ${start}. A finished job is kept for 7 days.`);
  if (other) throw new SetupError(`Several jobs start with ${start}. Give more of the id.`);
  return job;
}

function parseJobQuery(query: JobQuery): JobSearch {
  const state = optionalArgument("state", query.state, oneOf(STATE_FILTERS));
  return {
    open: state && (state === "open" || OPEN_STATES.some((name) => name === state)),
    status: state === "open" || state === "finished" ? undefined : state,
    runner: query.runner ? String(query.runner) : undefined,
    customer: optionalArgument("customer", query.customer, keyPrefix),
    id: optionalArgument("id", query.id, idPrefix),
  };
}
