import type { Clock } from "../../base/clock.js";
import { type OfferedAction, pickAction } from "../../client/actions.js";
import type { Job } from "../../nip90/job.js";
import type { RequestDraft } from "../../nip90/request-event.js";
import { Template } from "../../template/template.js";
import { Budget } from "../../wallet/budget.js";
import { retryPoolCall } from "../pool/retry-pool-call.js";
import { type ActionFilter, discoverActions } from "./discovery.js";
import type { NodeServices } from "./node-services.js";
import type { Disk } from "./storage/disk.js";
import type { JobStorage } from "./storage/storage.js";
import {
  DEFAULT_SUB_JOB_TIMEOUT,
  type SubJob,
  type SubJobClient,
  type SubJobRef,
  subJobResults,
} from "./sub-job-client.js";

/** One run of one job, as far as its dealings with others go. */
export interface Dealings {
  readonly job: Job;
  readonly signal: AbortSignal;
  readonly services: NodeServices;
  readonly clock: Clock;
  readonly subJobs: SubJobClient;
}

export interface SubJobOptions {
  /** How many milliseconds to wait for the result. The default is two minutes. */
  timeout?: number;
  /** The most to pay, in millisats. The default is 0. Calls that share a `Budget` cannot together spend more than it. */
  budget?: number | Budget;
}

/** The half of a job's context that reaches beyond the job: the web, the cache, disks, and other jobs. */
export class JobReach implements JobStorage {
  readonly #run: Dealings;

  constructor(run: Dealings) {
    this.#run = run;
  }

  /** `fetch` for URLs that a customer named: it dials public addresses only, and ends with the job. */
  fetch(input: string | URL | Request, init: RequestInit = {}): Promise<Response> {
    const { services, signal } = this.#run;
    const own = init.signal ?? (input instanceof Request ? input.signal : undefined);
    return services.fetch(input, { ...init, signal: own ? AbortSignal.any([signal, own]) : signal });
  }

  cacheSet(key: string, value: unknown, version?: number, expireAt?: number, local?: boolean): Promise<void> {
    return this.#storage.cacheSet(key, value, version, expireAt, local);
  }

  cacheGet<Value = unknown>(key: string, lastVersion?: number, local?: boolean): Promise<Value | undefined> {
    return this.#storage.cacheGet(key, lastVersion, local);
  }

  createStorage(name?: string, encryptionKey?: string, includeEncryptionKeyInUrl?: boolean): Promise<Disk> {
    return this.#storage.createStorage(name, encryptionKey, includeEncryptionKeyInUrl);
  }

  openStorage(url: string, encryptionKey?: string): Promise<Disk> {
    return this.#storage.openStorage(url, encryptionKey);
  }

  /** What any provider on the pool's relays offers. Anyone can announce anything there. */
  discoverActions(filter: ActionFilter = {}): Promise<OfferedAction[]> {
    return this.#discover("anywhere", filter);
  }

  /** What the nodes of this pool offer. */
  discoverNearbyActions(filter: ActionFilter = {}): Promise<OfferedAction[]> {
    return this.#discover("nearby", filter);
  }

  /** Runs an action as a sub-job and gives its result. A name stands for an action of this pool. */
  async call(
    action: OfferedAction | string,
    input: Readonly<Record<string, unknown>> = {},
    options: SubJobOptions = {},
  ): Promise<string> {
    const offered = typeof action === "string" ? pickAction(await this.discoverNearbyActions(), action) : action;
    const request = new Template(offered).render(input, this.#run.clock.now());
    const { timeout = DEFAULT_SUB_JOB_TIMEOUT, budget = 0 } = options;
    const shared = typeof budget === "number" ? new Budget(budget) : budget;
    const done = await this.#run.subJobs.waitFor(this.sendJobRequest(request, offered.provider), 1, timeout, shared);
    return subJobResults(done)[0] ?? "";
  }

  /** Sends an unsigned request, or its JSON. That of an encrypted job is encrypted, by default for this pool. */
  sendJobRequest(event: RequestDraft | string, provider?: string, encrypted?: boolean): Promise<SubJob> {
    return this.#run.subJobs.send(event, provider, encrypted);
  }

  /** Sends a request to the provider that this job was sent to. */
  sendSubJobRequest(event: RequestDraft | string): Promise<SubJob> {
    return this.sendJobRequest(event, this.#run.job.provider);
  }

  /** The sub-job once `count` workers have given their results. Throws a JobError if it fails or the time is up. */
  waitFor(subJob: SubJobRef, count = 1, timeout = DEFAULT_SUB_JOB_TIMEOUT): Promise<SubJob> {
    return this.#run.subJobs.waitFor(subJob, count, timeout);
  }

  async waitForContents(subJob: SubJobRef, count?: number, timeout?: number): Promise<string[]> {
    return subJobResults(await this.waitFor(subJob, count, timeout));
  }

  async waitForContent(subJob: SubJobRef, timeout?: number): Promise<string> {
    return (await this.waitForContents(subJob, 1, timeout))[0] ?? "";
  }

  get #storage(): JobStorage {
    const { services, job, signal } = this.#run;
    return services.storage(job, signal);
  }

  #discover(scope: "nearby" | "anywhere", filter: ActionFilter): Promise<OfferedAction[]> {
    const { services, clock, signal } = this.#run;
    return retryPoolCall(() => discoverActions(services.connector, scope, filter, { signal }), clock, signal);
  }
}
