import { messageOf, SetupError } from "../base/errors.js";
import { compilePattern, type Pattern } from "../base/pattern.js";
import type { Amount, Job } from "./job.js";
import { REQUEST_KINDS } from "./kinds.js";

export const PATTERN_FIELDS = [
  "filterByKind",
  "filterByRunOn",
  "filterByCustomer",
  "filterByDescription",
  "filterById",
] as const;

type PatternField = (typeof PATTERN_FIELDS)[number];

/**
 * Selects the jobs that a runner takes. `filterByKind`, `filterByRunOn`, `filterByCustomer`, `filterByDescription` and
 * `filterById` are regular expressions, and a job must match all of them. Its bid must also reach one of
 * `filterByBids`. A field that is left out matches every job.
 *
 * @example
 * ```ts
 * import type { JobFilter } from "openagents-node";
 *
 * const filter: JobFilter = { filterByKind: "5003", filterByRunOn: "summarize|translate" };
 * ```
 */
export type JobFilter = { readonly [Field in PatternField]?: string } & { readonly filterByBids?: readonly Amount[] };

/** Returns a filter whose patterns match only whole values, so that `search` does not match `web-search`. */
export function anchor(filter: JobFilter): Record<PatternField, string> & { filterByBids: Amount[] } {
  const anchored = PATTERN_FIELDS.map((field) => [field, filter[field] ? `^(?:${filter[field]})$` : ""]);
  return { ...Object.fromEntries(anchored), filterByBids: [...(filter.filterByBids ?? [])] };
}

/** A compiled `JobFilter`. */
export class JobMatcher {
  readonly #patterns: { [Field in PatternField]?: Pattern } = {};
  readonly #bids: readonly Amount[];

  /** Throws a `SetupError` that names the field whose pattern is invalid. */
  constructor(filter: JobFilter) {
    this.#bids = filter.filterByBids ?? [];
    for (const field of PATTERN_FIELDS) {
      try {
        if (filter[field]) this.#patterns[field] = compilePattern(filter[field]);
      } catch (error) {
        throw new SetupError(`${field}: ${messageOf(error)}`);
      }
    }
  }

  /** Returns the request kinds that the filter accepts. */
  kinds(): number[] {
    return REQUEST_KINDS.filter((kind) => this.#test("filterByKind", String(kind)));
  }

  /** Tests the kind and `run-on`. The answer is the same for all jobs of one service. */
  servesKind({ kind, runOn }: Pick<Job, "kind" | "runOn">): boolean {
    return this.#test("filterByKind", String(kind)) && this.#test("filterByRunOn", runOn);
  }

  /** Tests the rest of the filter: the customer, description, id and bid. */
  servesDetails({ customerPublicKey, description, id, bid }: Job): boolean {
    const reached = (least: Amount): boolean =>
      least.amount === 0 ||
      (bid?.currency === least.currency && bid.protocol === least.protocol && bid.amount >= least.amount);
    return (
      this.#test("filterByCustomer", customerPublicKey) &&
      this.#test("filterByDescription", description) &&
      this.#test("filterById", id) &&
      (this.#bids.length === 0 || this.#bids.some(reached))
    );
  }

  #test(field: PatternField, value: string): boolean {
    return this.#patterns[field]?.test(value) ?? true;
  }
}
