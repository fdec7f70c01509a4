import { SetupError } from "../../base/errors.js";
import type { Limits } from "../../base/limits.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import type { JobBatch } from "../jobs/job-batch.js";
import type { JobCodec } from "../jobs/job-codec.js";
import type { Admin, JobDetail } from "./admin.js";
import { readEarnings, readPaymentPage } from "./earnings.js";
import { cancelJob, retryJob } from "./job-actions.js";
import { findJob, searchJobs } from "./job-search.js";
import { JobSeries, type JobSeriesDeps } from "./job-series.js";
import { jobDetail } from "./job-views.js";
import { nodeViews } from "./node-views.js";

export interface AdminDeps extends JobSeriesDeps {
  codec: JobCodec;
  relays: RelaySet;
  limits: Limits;
  pubkey: string;
}

type JobAction = (batch: JobBatch, id: string, limits: Limits) => string | undefined | Promise<string | undefined>;

export function createAdmin(deps: AdminDeps): Admin {
  const { store, writer, codec, relays, limits, pubkey, clock } = deps;
  const series = new JobSeries(deps);

  async function job(id: string): Promise<JobDetail> {
    const found = await findJob(store, id);
    return jobDetail(found, await store.read((tables) => tables.payments.ofJob(found.event.id)), codec);
  }

  async function applyAction(idPrefix: string, done: string, action: JobAction): Promise<JobDetail> {
    const { id } = (await findJob(store, idPrefix)).event;
    const refusal = await writer.withJob(id, (batch) => action(batch, id, limits));
    if (refusal) throw new SetupError(`Job ${id} cannot be ${done}. ${refusal}`);
    return job(id);
  }

  return {
    jobs: (query = {}) => searchJobs(deps, query),
    job,
    cancel: (id) => applyAction(id, "cancelled", cancelJob),
    retry: (id) => applyAction(id, "retried", retryJob),
    async status() {
      const openJobs = await store.read((tables) => tables.jobs.countOpen());
      return { pubkey, now: clock.now(), openJobs };
    },
    async nodes() {
      // Leases use the database's clock, which can only be read in a transaction.
      const now = await store.write(async (tx) => tx.now);
      return store.read((tables) => nodeViews(tables, now));
    },
    relays: () =>
      Promise.all(
        relays.links.map(async ({ url, connected }) => ({
          url,
          connected,
          outbox: await store.read((tables) => tables.stats.countUnsent(url)),
        })),
      ),
    earnings: () => readEarnings(deps),
    payments: (query = {}) => readPaymentPage(deps, query),
    series: (query = {}) => series.read(query),
  };
}
