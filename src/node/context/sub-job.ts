import type { Amount, Job, JobInput } from "../../nip90/job.js";
import type { SearchRequest } from "../../nip90/listing-search.js";
import type { Budget } from "../../wallet/budget.js";

/**
 * A request that a job has sent, with each provider's answers so far. It is a snapshot: `ctx.waitFor` returns a newer
 * one.
 *
 * @example
 * ```ts
 * import type { JobContext, SubJob } from "openagents-node";
 *
 * declare const ctx: JobContext;
 * const sent: SubJob = await ctx.sendJobRequest({ kind: 5002, tags: [["i", "Hello", "text"]] });
 * const { results } = await ctx.waitFor(sent);
 * ```
 */
export interface SubJob extends Omit<Job, "addressed" | "input" | "encrypted" | "bid"> {
  /** The request's `i` tags. */
  input: (Partial<JobInput> & Pick<JobInput, "type" | "marker">)[];
  /** Whether the request was encrypted. */
  encrypted?: boolean;
  /** The most that the request offers to pay. */
  bid?: Amount | null;
  /** One entry for each provider that has answered. */
  results: SubJobState[];
}

/**
 * One provider's progress on a sub-job.
 *
 * @example
 * ```ts
 * import type { SubJob, SubJobState } from "openagents-node";
 *
 * declare const subJob: SubJob;
 * const finished: SubJobState[] = subJob.results.filter(({ status }) => status === "SUCCESS");
 * ```
 */
export interface SubJobState {
  /** The provider's public key. */
  acceptedBy: string;
  /** Which of the provider's nodes took the job, if the provider says so. */
  acceptedByNode: string;
  /** When the provider took the job, in milliseconds since the epoch. */
  acceptedAt: number;
  /** When this entry last changed, in milliseconds since the epoch. */
  timestamp: number;
  /** How far the provider has got. */
  status: "PENDING" | "PROCESSING" | "PARTIAL" | "PAYMENT_REQUIRED" | "SUCCESS" | "ERROR" | "UNKNOWN";
  /** The provider's feedback. `log` is the text, and `level` is `error` for a failure. */
  logs: { id: string; log: string; level: string; timestamp: number; source: string; nodeId: string }[];
  /** The result, once the status is `SUCCESS`. `id` is that of the result event. */
  result: { id: string; content: string; timestamp: number } | null;
  /** The payments that the provider has asked for. `data` is the BOLT 11 invoice. */
  paymentRequests: (Amount & { data?: string })[];
}

/**
 * Names the sub-job to wait for: the sub-job, its id, or a promise of either.
 *
 * @example
 * ```ts
 * import type { JobContext, SubJobRef } from "openagents-node";
 *
 * declare const ctx: JobContext;
 * const pending: SubJobRef = ctx.sendJobRequest({ kind: 5002, tags: [["i", "Hello", "text"]] });
 * const translation = await ctx.waitForContent(pending);
 * ```
 */
export type SubJobRef = Pick<SubJob, "id"> | string | Promise<Pick<SubJob, "id"> | string>;

/**
 * The options of `ctx.call`.
 *
 * @example
 * ```ts
 * import type { JobContext, SubJobOptions } from "openagents-node";
 *
 * declare const ctx: JobContext;
 * const options: SubJobOptions = { timeout: 30_000, budget: 5000 };
 * const summary = await ctx.call("summarize", { text: "A long text" }, options);
 * ```
 */
export interface SubJobOptions {
  /** How many milliseconds to wait for the result. The default is two minutes. */
  timeout?: number;
  /**
   * The most to pay, in millisats. The default is 0. Calls that share a `Budget` cannot together spend more than it, and
   * none of them pays more than its action's announced price.
   */
  budget?: number | Budget;
}

/**
 * Narrows a search for actions. An action must match one item of each list that is not empty.
 *
 * @example
 * ```ts
 * import type { ActionFilter, JobContext } from "openagents-node";
 *
 * declare const ctx: JobContext;
 * const translators: ActionFilter = { filterByKinds: [5002] };
 * const actions = await ctx.discoverActions(translators);
 * ```
 */
export type ActionFilter = SearchRequest;
