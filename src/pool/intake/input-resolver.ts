import { type Clock, MINUTE } from "../../base/clock.js";
import { JobError } from "../../base/errors.js";
import { type Limits, tooLarge } from "../../base/limits.js";
import { RateLimiter } from "../../base/rate-limiter.js";
import { fileOfResult, uploadsOf } from "../../nip90/files.js";
import { isReference, type JobInput } from "../../nip90/job.js";
import { isRequestKind, resultKind } from "../../nip90/kinds.js";
import { addresseesOf, isEncrypted, type ParsedRequest } from "../../nip90/request.js";
import type { Filter, NostrEvent, Tag } from "../../nostr/event.js";
import type { Store } from "../../store/store.js";
import type { StoredJob } from "../../store/tables/job-table.js";
import type { PoolFiles } from "../files/pool-files.js";
import type { JobCodec } from "../jobs/job-codec.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";
import type { EventIntake } from "./event-intake.js";
import type { EventLookup, LookedUpEvent } from "./event-lookup.js";

/**
 * How long to look for an `event` input, which should exist already. A `job` input is awaited until the request
 * expires.
 */
const EVENT_TIMEOUT = MINUTE;

export interface InputResolverDeps {
  store: Store;
  intake: EventIntake;
  registry: RunnerRegistry;
  codec: JobCodec;
  lookup: EventLookup;
  files: PoolFiles;
  pubkey: string;
  limits: Limits;
  clock: Clock;
}

interface Resolved {
  data: string;
  /** The length of the chain of jobs that produced it. */
  depth: number;
}

/** One try at resolving a request's inputs. */
export interface InputSearch extends ParsedRequest {
  /** How long the job has waited for them. */
  waited: number;
  /** Whether an earlier try has found one of them missing. */
  repeat: boolean;
}

type Reference = JobInput & { ref: string };

/** Fetches the values of a request's `event` and `job` inputs, and the texts that its customer has uploaded. */
export class InputResolver {
  readonly #deps: InputResolverDeps;
  /** Limits each customer's failed look-ups, so that inputs that do not exist cannot make us flood the relays. */
  readonly #misses: RateLimiter;

  constructor(deps: InputResolverDeps) {
    this.#deps = deps;
    this.#misses = new RateLimiter(deps.clock, deps.limits.missedLookupsPerCustomerMinute);
  }

  /** Returns the values, or `undefined` if one may still arrive. Throws a JobError if one never will. */
  async resolve(request: InputSearch): Promise<{ inputs: string[]; depth: number } | undefined> {
    const { files, limits } = this.#deps;
    const uploads = uploadsOf(request.job);
    if (uploads.length > limits.inputsPerJob) throw new JobError(`A job may have ${limits.inputsPerJob} files.`);
    for (const { link } of uploads) await files.expect(link);
    const all = { inputs: [] as string[], depth: 0 };
    let bytes = 0;
    for (const input of request.job.input.filter(isReference)) {
      const one = await (input.type === "job" ? this.#resolveJob(input, request) : this.#resolveEvent(input, request));
      if (!one) return undefined;
      all.inputs.push(one.data);
      all.depth = Math.max(all.depth, one.depth);
      bytes += Buffer.byteLength(one.data);
      if (bytes > limits.resolvedInputBytes)
        throw new JobError(tooLarge("job's input", bytes, limits.resolvedInputBytes));
    }
    for (const { link } of uploads.filter(({ restore }) => restore)) {
      const text = await files.contentOf(link, limits.resolvedInputBytes - bytes, "The job's text");
      all.inputs.push(text);
      bytes += Buffer.byteLength(text);
    }
    if (all.depth <= limits.chainDepth) return all;
    throw new JobError(`This provider follows chains of ${limits.chainDepth} job inputs at most.`);
  }

  async #resolveEvent(input: Reference, request: InputSearch): Promise<Resolved | undefined> {
    const { lookup } = this.#deps;
    const stored = await this.#find(input.ref);
    // A stub and a ContextVM call are stored without a signature, and are not the event that was asked for.
    const found = stored?.event.sig ? stored : await this.#lookUp({ ids: [input.ref] }, input, request);
    if (found) return { data: JSON.stringify(found.event), depth: 0 };
    const searched = this.#misses.allows(request.event.pubkey) && lookup.connected;
    if (!searched || request.waited < EVENT_TIMEOUT) return undefined;
    throw new JobError(`The input event ${input.ref} was not found on this provider's relays or on those named.`);
  }

  async #resolveJob(input: Reference, request: InputSearch): Promise<Resolved | undefined> {
    const { intake, registry, codec } = this.#deps;
    let parent = await this.#find(input.ref);
    // The input job's request is needed first, since it says whose results count. It may be a job for this pool.
    const found = parent ?? (await this.#lookUp({ ids: [input.ref] }, input, request));
    if (!found) return undefined;
    const { event } = found;
    if (!isRequestKind(event.kind)) throw new JobError(`The job input ${input.ref} is not a job request.`);
    if (!parent) {
      await intake.ingest([{ backlog: true, ...found }]);
      parent = await this.#find(input.ref);
    }
    if (isEncrypted(event) && !(request.job.encrypted && request.event.pubkey === event.pubkey)) {
      throw new JobError(
        `The job ${input.ref} is encrypted, so only its customer can use it, in an encrypted request.`,
      );
    }
    if (!parent) return this.#foreignResult(event, input, request);

    const { state, takenBy, depth } = parent.record;
    const parentRequest = codec.decodeRequest(parent);
    if (state.name !== "finished") {
      const ours = takenBy !== undefined || registry.queuesFor(parentRequest.job, parent.record).length > 0;
      return ours ? undefined : this.#foreignResult(event, input, request);
    }
    if (state.outcome === "result" && parent.answer) {
      const { content, tags = [] } = parent.answer;
      return { data: await this.#valueOf(tags, codec.decrypt(parentRequest, content)), depth: depth + 1 };
    }
    if (parent.answer || state.outcome === "cancelled") {
      throw new JobError(`The input job ${input.ref} has no result: it ended as "${state.outcome}".`);
    }
    return this.#foreignResult(event, input, request);
  }

  /** Looks on the relays for another provider's result of the input job. */
  async #foreignResult(parent: NostrEvent, input: Reference, request: InputSearch): Promise<Resolved | undefined> {
    if (isEncrypted(parent)) {
      // A request addressed to us may still become our job, if its runner registers soon enough.
      const { pubkey, registry } = this.#deps;
      if (addresseesOf(parent).some((key) => key === pubkey || registry.services.has(key))) return undefined;
      throw new JobError(`The input job ${parent.id} is encrypted for another provider.`);
    }
    const authors = addresseesOf(parent);
    const filter = { kinds: [resultKind(parent.kind)], "#e": [parent.id], ...(authors.length > 0 && { authors }) };
    const result = (await this.#lookUp(filter, input, request))?.event;
    return result && { data: await this.#valueOf(result.tags, result.content), depth: 1 };
  }

  /** Returns a result as an input: its text, even if that was sent as a file, or else its file's link. */
  async #valueOf(tags: Tag[], content: string): Promise<string> {
    const { files, limits } = this.#deps;
    const link = fileOfResult(tags, content);
    return link ? files.contentOf(link, limits.resolvedInputBytes, "The input job's result") : content;
  }

  async #lookUp(
    filter: Filter,
    { source }: Reference,
    { event, job, repeat }: InputSearch,
  ): Promise<LookedUpEvent | undefined> {
    if (!this.#misses.allows(event.pubkey)) return undefined;
    const found = await this.#deps.lookup.first(filter, source ? [source] : job.relays, repeat);
    if (!found) this.#misses.spend(event.pubkey);
    return found;
  }

  #find(id: string): Promise<StoredJob | undefined> {
    return this.#deps.store.read((tables) => tables.jobs.find(id));
  }
}
