import { DAY } from "../../base/clock.js";
import { messageOf, SetupError } from "../../base/errors.js";
import { anchor, type JobFilter, JobMatcher, PATTERN_FIELDS } from "../../nip90/filter.js";
import type { Amount } from "../../nip90/job.js";
import { GENERIC_REQUEST, isRequestKind } from "../../nip90/kinds.js";
import { runOnOf } from "../../nip90/request.js";
import { defaultTemplate, withRunOn } from "../../template/default-template.js";
import { Template } from "../../template/template.js";
import { isMsats } from "../../wallet/untrusted.js";
import type { RunnerConfig } from "./runner-config.js";

/** A runner's configuration after validation, with the default filter and template filled in. */
export interface ResolvedRunnerConfig {
  config: RunnerConfig;
  filter: JobFilter;
  /** The template's text. */
  source: string;
  template: Template;
}

/** Validates and completes a configuration. Throws a SetupError that names the runner and says what to fix. */
export function resolveRunnerConfig(config: RunnerConfig): ResolvedRunnerConfig {
  const name = config?.meta?.name;
  if (typeof name !== "string" || !name.trim()) {
    throw new SetupError('A runner needs a name: new RunnerConfig({ meta: { name: "…" } }).');
  }
  try {
    checkNumbers(config);
    checkFilter(config.filter);
    checkAnnounceable(config);
    return withDefaults(config);
  } catch (error) {
    throw new SetupError(`Runner "${name}": ${messageOf(error)}`, { cause: error });
  }
}

function checkNumbers(config: RunnerConfig): void {
  const { kind } = config.meta;
  if (!isRequestKind(kind))
    throw new SetupError(`meta.kind must be a number from 5000 to 5999, not ${JSON.stringify(kind)}.`);
  if (config.payment !== "before" && config.payment !== "after") {
    throw new SetupError(`payment must be "before" or "after", not ${JSON.stringify(config.payment)}.`);
  }
  for (const [field, least, most] of [
    ["timeout", 1, DAY],
    ["retries", 0, 1000],
    ["retryDelay", 0, DAY],
    ["freeJobsPerDay", 0, 1_000_000],
  ] as const) {
    const value = config[field];
    if (!Number.isInteger(value) || value < least || value > most) {
      throw new SetupError(`${field} must be a whole number from ${least} to ${most}, not ${JSON.stringify(value)}.`);
    }
  }
}

function checkFilter({ filterByBids = [], ...patterns }: JobFilter): void {
  if (!Array.isArray(filterByBids) || !filterByBids.every(isAmount)) {
    throw new SetupError(
      'filter.filterByBids must be a list, as in [{ amount: 1000, currency: "bitcoin", protocol: "lightning" }].',
    );
  }
  for (const [field, pattern] of Object.entries(patterns)) {
    if (!PATTERN_FIELDS.some((known) => known === field)) {
      throw new SetupError(`filter.${field} is not a filter. Use ${PATTERN_FIELDS.join(", ")} or filterByBids.`);
    }
    if (pattern !== undefined && typeof pattern !== "string") {
      throw new SetupError(`filter.${field} must be a regular expression written as a text, in quotes.`);
    }
  }
  // Compile the patterns before they are anchored, so that an error shows a pattern as it was typed.
  new JobMatcher(patterns);
}

function isAmount(bid: Amount | undefined): boolean {
  if (!bid || !isMsats(bid.amount)) return false;
  return typeof bid.currency === "string" && typeof bid.protocol === "string";
}

function checkAnnounceable({ template = "", meta }: RunnerConfig): void {
  if (typeof template !== "string") throw new SetupError("template must be a text. Put it in backticks.");
  try {
    JSON.stringify(meta);
  } catch (error) {
    throw new SetupError(`meta must be JSON, since it is announced: ${messageOf(error)}.`);
  }
}

function withDefaults(config: RunnerConfig): ResolvedRunnerConfig {
  const { meta, sockets } = config;
  const generic = meta.kind === GENERIC_REQUEST;
  const written =
    config.template ??
    defaultTemplate(sockets, generic || config.filter.filterByRunOn ? defaultRunOn(config) : undefined);
  const compile = (text: string): Template =>
    new Template({ template: text, sockets, meta }, { fromSockets: config.template === undefined });
  let template = compile(written);
  let sample = template.verify();
  // Runners of one standard kind are told apart by a `run-on` too, so the announced template gets one.
  const addsRunOn = !generic && config.filter.filterByRunOn === undefined && !runOnOf(sample.tags);
  const named = addsRunOn ? withRunOn(written, defaultRunOn(config)) : written;
  if (addsRunOn) {
    template = compile(named);
    sample = template.verify();
  }
  const runOn = runOnOf(sample.tags);
  if (generic && !runOn) {
    throw new SetupError(`a kind-5003 template needs the tag ["param", "run-on", "${defaultRunOn(config)}"]. Add it.`);
  }

  const ownName = runOn?.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const filter = {
    ...config.filter,
    filterByKind: config.filter.filterByKind ?? String(meta.kind),
    // Other NIP-90 clients send no `run-on`, which counts as `generic`.
    filterByRunOn: config.filter.filterByRunOn ?? (addsRunOn && ownName ? `${ownName}|generic` : ownName),
  };
  const matcher = new JobMatcher(anchor(filter));
  if (!matcher.kinds().includes(sample.kind)) {
    throw new SetupError(
      `its template makes kind ${sample.kind}, which filterByKind "${filter.filterByKind}" does not match. Make them agree.`,
    );
  }
  if (!matcher.servesKind({ kind: sample.kind, runOn: runOn ?? "generic" })) {
    throw new SetupError(
      `its template has the run-on "${runOn ?? "generic"}", which filterByRunOn "${filter.filterByRunOn}" does not ` +
        "match as a whole, so it would never get its own requests. Make them agree.",
    );
  }
  return { config, filter, source: config.template ?? named, template };
}

/** Returns `filterByRunOn` if that is a plain name, and otherwise the runner's name in lower case with hyphens. */
function defaultRunOn({ filter, meta }: RunnerConfig): string {
  if (filter.filterByRunOn && !/[\\^$*+?()[\]{}|]/.test(filter.filterByRunOn)) return filter.filterByRunOn;
  return meta.name.trim().toLowerCase().replace(/\s+/g, "-");
}
