import { SECOND, toSeconds } from "../base/clock.js";
import { JobError } from "../base/errors.js";
import { fieldsOf } from "../base/json.js";
import { expirationOf, isTags, type Tag, tagValue } from "../nostr/event.js";
import type { Amount, JobInput, JobParam } from "./job.js";
import type { RequestDraft } from "./request-event.js";

/** A request as the `requestJob` call describes it. */
export interface RequestJobFields {
  kind: number;
  runOn: string;
  input: Partial<JobInput>[];
  param: JobParam[];
  description: string;
  outputFormat: string;
  expiration: number;
  minWorkers: number;
  bid?: Amount | null;
}

/** The settings that a draft's own tags give. */
export interface DraftSettings {
  provider?: string;
  expiration?: number;
  minWorkers: number;
}

export function draftFromFields({
  kind,
  runOn,
  input,
  param,
  description,
  outputFormat,
  expiration,
  minWorkers,
  bid,
}: RequestJobFields): RequestDraft {
  const tags: Tag[] = [
    ...input.map(({ data = "", ref, type, source = "", marker = "" }) => [
      "i",
      ref || data,
      type || "text",
      source,
      marker,
    ]),
    ...param.map(({ key, value }) => ["param", key, ...value]),
    ["output", outputFormat],
    ["expiration", String(toSeconds(expiration))],
    ["min-workers", String(minWorkers)],
  ];
  if (runOn) tags.unshift(["param", "run-on", runOn]);
  if (description) tags.push(["about", description]);
  if (bid?.amount) tags.push(["bid", String(bid.amount), bid.currency || "bitcoin", bid.protocol || "lightning"]);
  return { kind, tags };
}

/** Parses an unsigned event, or its JSON. Throws a `JobError` that says what is missing. */
export function toDraft(event: unknown): RequestDraft {
  let value = event;
  try {
    if (typeof event === "string") value = JSON.parse(event);
  } catch {
    throw new JobError("The event is not valid JSON.");
  }
  const { kind, tags, content = "" } = fieldsOf(value);
  if (typeof kind !== "number" || !isTags(tags) || typeof content !== "string") {
    throw new JobError("An event needs a number as its kind, lists of texts as its tags, and a text as its content.");
  }
  return { kind, tags, content };
}

export function draftSettingsOf({ tags }: RequestDraft): DraftSettings {
  const seconds = expirationOf(tags);
  return {
    provider: tagValue(tags, "p")?.toLowerCase(),
    expiration: seconds && seconds * SECOND,
    minWorkers: Math.max(1, Math.floor(Number(tagValue(tags, "min-workers"))) || 1),
  };
}

/** Removes the draft's `expiration` tag, so that the same request compares as equal whenever it was made. */
export function withoutExpiration({ kind, tags, content }: RequestDraft): RequestDraft {
  return { kind, tags: tags.filter(([name]) => name !== "expiration"), content };
}
