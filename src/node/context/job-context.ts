import type { Logger } from "../../base/logger.js";
import type { OfferedAction } from "../../client/actions.js";
import { Attachments } from "../../client/attachments.js";
import { uploadInputs } from "../../client/upload-inputs.js";
import type { Job, JobInput } from "../../nip90/job.js";
import type { RequestDraft } from "../../nip90/request-event.js";
import { renderAnnounced } from "../../template/announced-template.js";
import type { InputOf } from "../../template/input-of.js";
import type { Sockets } from "../../template/sockets.js";
import { Budget } from "../../wallet/budget.js";
import { PriceCap } from "../../wallet/price-cap.js";
import { retryPoolCall } from "../pool/retry-pool-call.js";
import { discoverActions, findNearbyAction } from "./discovery.js";
import type { RunHandle } from "./run-handle.js";
import type { RunnerHost } from "./runner-host.js";
import type { RunnerInfo } from "./runner-info.js";
import type { Disk } from "./storage/disk.js";
import type { JobStorage } from "./storage/storage.js";
import type { ActionFilter, SubJob, SubJobOptions, SubJobRef } from "./sub-job.js";
import { DEFAULT_SUB_JOB_TIMEOUT, subJobResults } from "./sub-job-client.js";

/**
 * One run of one job, as its runner sees it: the request, a way to send feedback, and access to the web, storage and
 * other runners. The node creates it and passes it to the runner's hooks.
 *
 * @example
 * ```ts
 * import { defineRunner } from "openagents-node";
 *
 * export const pageLength = defineRunner({
 *   name: "page-length",
 *   sockets: { in: { url: { type: "string", required: true } } },
 *   async run(ctx) {
 *     ctx.progress("Downloading");
 *     const page = await ctx.fetch(ctx.input.url);
 *     return (await page.text()).length;
 *   },
 * });
 * ```
 */
export class JobContext<S extends Sockets = Sockets> {
  readonly #run: RunHandle;

  /** @internal */
  constructor(run: RunHandle) {
    this.#run = run;
  }

  /** The request as the `in` sockets describe it: validated, typed, and with defaults filled in. */
  get input(): InputOf<S> {
    return this.#run.input() as InputOf<S>;
  }

  /** Aborts when the job is cancelled, expires, times out or is reassigned to another node. */
  get signal(): AbortSignal {
    return this.#run.signal;
  }

  /** How many times the job has been retried before this run. */
  get retries(): number {
    return this.#run.retries;
  }

  /** Sends the customer a status message, as `processing` feedback. */
  progress(text: string): void {
    this.#run.sendFeedback("progress", text);
  }

  /** Sends the customer a part of the result. */
  partial(content: string): void {
    this.#run.sendFeedback("partial", content);
  }

  /**
   * Asks the customer for `msats` more millisats, and resolves once they are paid. If they never are, the job ends
   * here.
   */
  requestPayment(msats: number): Promise<void> {
    return this.#run.billing.request(msats);
  }

  /**
   * The millisats that the customer has paid for this job so far.
   * @internal
   */
  get paid(): number {
    return this.#run.billing.paid;
  }

  /**
   * Runs `work` and stores its value on the pool, so that a re-run of the job gets that value without calling `work`.
   * The value is copied as by `structuredClone`. A step that throws is not stored.
   */
  step<Value>(name: string, work: () => Value | Promise<Value>): Promise<Value> {
    return this.#run.steps.run(name, work);
  }

  /** Returns the parsed request. */
  getJob(): Job {
    return this.#run.job;
  }

  /**
   * Returns the node that runs this job. The type parameter narrows it, unchecked, as in `getNode<OpenAgentsNode>()`.
   */
  getNode<Node extends RunnerHost = RunnerHost>(): Node {
    return this.#run.node as Node;
  }

  /** Returns the runner of this job. The type parameter narrows it, unchecked, to your own class. */
  getRunner<Runner extends RunnerInfo = RunnerInfo>(): Runner {
    return this.#run.runner as Runner;
  }

  /** Returns the node's logger, with the job's id attached. Nothing that is logged reaches the pool or the customer. */
  getLogger(): Logger {
    return this.#run.log;
  }

  /** Returns the first `i` tag, or the first with this marker. */
  getJobInput(marker?: string): JobInput | undefined {
    return this.getJobInputs(marker)[0];
  }

  /** Returns all `i` tags, or all with this marker. */
  getJobInputs(marker?: string): JobInput[] {
    return this.#run.job.input.filter((input) => marker === undefined || input.marker === marker);
  }

  /** Returns the first value of a `param` tag. An empty value counts as absent. */
  getJobParamValue(key: string): string | undefined;
  /** Returns the first value of a `param` tag, or `fallback` if it is absent or empty. */
  getJobParamValue<Default>(key: string, fallback: Default): string | Default;
  getJobParamValue(key: string, fallback?: unknown): unknown {
    return this.getJobParamValues(key)[0] || fallback;
  }

  /**
   * Returns the values of all `param` tags with this key. `top_k` and `top-k` are the same key, since clients use both.
   */
  getJobParamValues(key: string, fallback: string[] = []): string[] {
    const same = (other: string): boolean => other.replaceAll("_", "-") === key.replaceAll("_", "-");
    const values = this.#run.job.param.flatMap((param) => (same(param.key) ? param.value : []));
    return values.length > 0 ? values : fallback;
  }

  /** Returns the media type that the customer asked for. The default is `application/json`. */
  getOutputFormat(): string {
    return this.#run.job.outputFormat || "application/json";
  }

  /** A `fetch` that is safe for URLs from a customer: it connects only to public addresses, and aborts with the job. */
  fetch(input: string | URL | Request, init: RequestInit = {}): Promise<Response> {
    const { services, signal } = this.#run;
    const own = init.signal ?? (input instanceof Request ? input.signal : undefined);
    return services.fetch(input, { ...init, signal: own ? AbortSignal.any([signal, own]) : signal });
  }

  /**
   * Returns the path of a private folder for this run. It is removed once the result is stored and `postRun` is done.
   * For an encrypted job it is in memory. On a machine with no such folder, this then rejects with a `JobError`.
   */
  tempDir(): Promise<string> {
    return this.#run.files.tempDir.path();
  }

  /**
   * Stores a copy of a value in the node's cache. `expireAt` is a time in milliseconds since the epoch, or 0 for never.
   * The entry stays in this process's memory unless `local` is false, which stores it on the pool.
   */
  cacheSet(key: string, value: unknown, version?: number, expireAt?: number, local?: boolean): Promise<void> {
    return this.#storage.cacheSet(key, value, version, expireAt, local);
  }

  /**
   * Returns a copy of a cached value. Returns `undefined` if there is no such entry, or if `lastVersion` is neither 0
   * nor the entry's version. `local` must be the same as in `cacheSet`.
   */
  cacheGet<Value = unknown>(key: string, lastVersion?: number, local?: boolean): Promise<Value | undefined> {
    return this.#storage.cacheGet(key, lastVersion, local);
  }

  /**
   * Creates an empty disk on the pool. If the job is encrypted and no key is given, the disk gets a random key, which
   * its URL includes.
   */
  createStorage(name?: string, encryptionKey?: string, includeEncryptionKeyInUrl?: boolean): Promise<Disk> {
    return this.#storage.createStorage(name, encryptionKey, includeEncryptionKeyInUrl);
  }

  /** Opens a disk on this pool. An encrypted job can write only to a disk that has a key. */
  openStorage(url: string, encryptionKey?: string): Promise<Disk> {
    return this.#storage.openStorage(url, encryptionKey);
  }

  /**
   * Returns the actions that any provider announces on the pool's relays. Anyone can announce any name there, so choose
   * by `provider`.
   */
  discoverActions(filter: ActionFilter = {}): Promise<OfferedAction[]> {
    return this.#discover("anywhere", filter);
  }

  /** Returns the actions that the nodes of this pool offer. */
  discoverNearbyActions(filter: ActionFilter = {}): Promise<OfferedAction[]> {
    return this.#discover("nearby", filter);
  }

  /**
   * Runs an action as a sub-job and returns its result. A string names an action of this pool. Files and long texts
   * are uploaded. Throws a `JobError` if the sub-job fails, is refused or times out.
   */
  async call(
    action: OfferedAction | string,
    input: Readonly<Record<string, unknown>> = {},
    options: SubJobOptions = {},
  ): Promise<string> {
    const { job, subJobs, files, services, clock } = this.#run;
    const { timeout = DEFAULT_SUB_JOB_TIMEOUT, budget = 0 } = options;
    const deadline = clock.monotonic() + timeout;
    const { offered, request, sent } = await subJobs.within(timeout, async (signal) => {
      const discover = (): Promise<OfferedAction[]> => this.#discover("nearby", {}, signal);
      const offered =
        typeof action === "string" ? await findNearbyAction(action, services.connector, clock, discover) : action;
      const attachments = new Attachments(job.encrypted, { remoteFiles: true });
      const draft = renderAnnounced(offered, { ...attachments.fromInput(offered.sockets, input) }, clock.now());
      const uploader = files.uploaderFor(offered.provider, signal);
      const request = await uploadInputs(draft, attachments, uploader);
      const sent = await subJobs.send(request, offered.provider, false, signal, uploader.fingerprints);
      return { offered, request, sent };
    });
    const spending =
      typeof budget === "number"
        ? { budget: new Budget(budget), cap: new PriceCap() }
        : { budget, cap: new PriceCap({ price: offered.price }) };
    const done = subJobs.waitFor(sent, 1, Math.ceil(Math.max(0, deadline - clock.monotonic())), spending);
    done.catch(() => subJobs.claimFilesOf(request));
    return subJobResults(await done)[0] ?? "";
  }

  /**
   * Has the pool sign and send a request, given as an object or as JSON. A sub-job of an encrypted job is always
   * encrypted: for this pool, unless another provider is named.
   */
  sendJobRequest(event: RequestDraft | string, provider?: string, encrypted?: boolean): Promise<SubJob> {
    return this.#run.subJobs.send(event, provider, encrypted);
  }

  /** Sends a request to the provider that this job was sent to. */
  sendSubJobRequest(event: RequestDraft | string): Promise<SubJob> {
    return this.sendJobRequest(event, this.#run.job.provider);
  }

  /**
   * Returns the sub-job once `count` providers have sent a result. Throws a `JobError` if it fails, or after `timeout`
   * milliseconds.
   */
  waitFor(subJob: SubJobRef, count = 1, timeout = DEFAULT_SUB_JOB_TIMEOUT): Promise<SubJob> {
    return this.#run.subJobs.waitFor(subJob, count, timeout);
  }

  /** Like `waitFor`, but returns the texts of the results. */
  async waitForContents(subJob: SubJobRef, count?: number, timeout?: number): Promise<string[]> {
    return subJobResults(await this.waitFor(subJob, count, timeout));
  }

  /** Like `waitFor`, but returns the text of the first result. */
  async waitForContent(subJob: SubJobRef, timeout?: number): Promise<string> {
    return (await this.waitForContents(subJob, 1, timeout))[0] ?? "";
  }

  get #storage(): JobStorage {
    const { services, job, signal } = this.#run;
    return services.storage(job, signal);
  }

  #discover(scope: "nearby" | "anywhere", filter: ActionFilter, signal = this.#run.signal): Promise<OfferedAction[]> {
    const { services, clock } = this.#run;
    return retryPoolCall(() => discoverActions(services.connector, scope, filter, { signal }), clock, signal);
  }
}
