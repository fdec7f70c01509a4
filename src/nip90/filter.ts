import { messageOf, SetupError } from "../base/errors.js";
import { compilePattern, type Pattern } from "../base/pattern.js";
import type { Amount, Job } from "./job.js";
import { FIRST_REQUEST, LAST_REQUEST } from "./kinds.js";

export const PATTERN_FIELDS = [
  "filterByKind",
  "filterByRunOn",
  "filterByCustomer",
  "filterByDescription",
  "filterById",
] as const;

type PatternField = (typeof PATTERN_FIELDS)[number];

/** Regular expressions that a job must all match, and bids of which it must reach one. What is left out passes all. */
export type JobFilter = { readonly [Field in PatternField]?: string } & { readonly filterByBids?: readonly Amount[] };

/** A filter's patterns may match any part of a value. This one's match only the whole, so `search` is not `web-search`. */
export function anchor(filter: JobFilter): Record<PatternField, string> & { filterByBids: Amount[] } {
  const anchored = PATTERN_FIELDS.map((field) => [field, filter[field] ? `^(?:${filter[field]})$` : ""]);
  return { ...Object.fromEntries(anchored), filterByBids: [...(filter.filterByBids ?? [])] };
}

export class JobMatcher {
  readonly #patterns: { [Field in PatternField]?: Pattern } = {};
  readonly #bids: readonly Amount[];

  /** Throws a SetupError that names the field whose pattern is unusable. */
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

  kinds(): number[] {
    const all = Array.from({ length: LAST_REQUEST - FIRST_REQUEST + 1 }, (_, index) => FIRST_REQUEST + index);
    return all.filter((kind) => this.#test("filterByKind", String(kind)));
  }

  /** The half of the filter whose answer is the same for all jobs of one service. */
  servesKind({ kind, runOn }: Pick<Job, "kind" | "runOn">): boolean {
    return this.#test("filterByKind", String(kind)) && this.#test("filterByRunOn", runOn);
  }

  /** The other half. */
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
