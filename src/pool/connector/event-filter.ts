import { SetupError } from "../../base/errors.js";
import { isRecord, parseJson } from "../../base/json.js";
import { tooLarge } from "../../base/limits.js";
import { type Filter, isHex32 } from "../../nostr/event.js";

/** Relays drop the connection if a request is much longer, which would interrupt other nodes' subscriptions. */
const FILTER_BYTES = 16 * 1024;

interface Field {
  allowed: string;
  accepts(value: unknown): boolean;
}

const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && Number(value) >= 0;
const isText = (value: unknown): boolean => typeof value === "string";
const listOf = (allowed: string, accepts: Field["accepts"]): Field => ({
  allowed: `a list of ${allowed}`,
  accepts: (value) => Array.isArray(value) && value.every(accepts),
});

function fieldOf(name: string): Field | undefined {
  if (name === "ids" || name === "authors") return listOf("64 lower-case hexadecimal characters each", isHex32);
  if (name === "kinds") return listOf("whole numbers", isCount);
  if (name === "since" || name === "until" || name === "limit") return { allowed: "a whole number", accepts: isCount };
  if (name === "search") return { allowed: "a text", accepts: isText };
  return /^#[a-z]$/i.test(name) ? listOf("texts", isText) : undefined;
}

/** Parses a NIP-01 filter from JSON. Throws a `SetupError` that names what is wrong. */
export function parseEventFilter(text: string): Filter {
  const bytes = Buffer.byteLength(text);
  if (bytes > FILTER_BYTES) throw new SetupError(tooLarge("filter", bytes, FILTER_BYTES));
  const filter = parseJsonObject(text, "filter");
  for (const [name, value] of Object.entries(filter)) {
    const field = fieldOf(name);
    // Refuse unknown fields: ignoring a misspelt one could subscribe to everything.
    if (!field) throw new SetupError(`A filter has no field ${JSON.stringify(name)}. See NIP-01.`);
    if (!field.accepts(value)) throw new SetupError(`A filter's ${name} must be ${field.allowed}.`);
  }
  return filter as Filter;
}

export function parseJsonObject(text: string, what: string): Record<string, unknown> {
  const value = parseJson(text);
  if (isRecord(value)) return value;
  throw new SetupError(`The ${what} must be the JSON text of an object.`);
}
