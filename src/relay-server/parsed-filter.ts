import { isRecord } from "../base/json.js";
import { isHex32 } from "../nostr/event.js";
import { RelayRefusal } from "./relay-refusal.js";
import type { StoredEvent } from "./stored-event.js";

/** A validated NIP-01 filter. Its lists are sets, so that a long one matches as fast as a short one. */
export interface ParsedFilter {
  ids?: Set<string>;
  authors?: Set<string>;
  kinds?: Set<number>;
  tags: Map<string, Set<string>>;
  since: number;
  until: number;
  limit: number;
}

export function parseFilter(filter: unknown, maxLimit: number): ParsedFilter {
  if (!isRecord(filter)) throw new RelayRefusal("invalid", "a filter must be an object");
  const query: ParsedFilter = { tags: new Map(), since: -Infinity, until: Infinity, limit: maxLimit };
  for (const [field, value] of Object.entries(filter)) {
    if (field === "ids" || field === "authors") {
      query[field] = toSet(field, value, isHex32, "64-character lowercase hex values");
    } else if (field === "kinds") {
      query.kinds = toSet(field, value, isInteger, "integers");
    } else if (/^#[a-zA-Z]$/.test(field)) {
      query.tags.set(field.slice(1), toSet(field, value, isString, "strings"));
    } else if (field === "since" || field === "until" || field === "limit") {
      if (!isInteger(value)) throw new RelayRefusal("invalid", `"${field}" must be an integer`);
      if (field === "limit" && value < 0) throw new RelayRefusal("invalid", `"limit" must not be negative`);
      query[field] = field === "limit" ? Math.min(value, maxLimit) : value;
    } else {
      throw new RelayRefusal("invalid", `"${field.slice(0, 64)}" is not a field of a NIP-01 filter`);
    }
  }
  return query;
}

export function matchesFilter({ ids, authors, kinds, tags, since, until }: ParsedFilter, entry: StoredEvent): boolean {
  if (entry.created_at < since || entry.created_at > until) return false;
  if (kinds?.has(entry.kind) === false || ids?.has(entry.id) === false) return false;
  if (authors?.has(entry.pubkey) === false) return false;
  for (const [letter, values] of tags) {
    if (!entry.tags.some(([name, value = ""]) => name === letter && values.has(value))) return false;
  }
  return true;
}

function toSet<T>(field: string, list: unknown, isItem: (item: unknown) => item is T, items: string): Set<T> {
  if (Array.isArray(list) && list.every(isItem)) return new Set(list);
  throw new RelayRefusal("invalid", `"${field}" must be a list of ${items}`);
}

function isInteger(value: unknown): value is number {
  return Number.isInteger(value);
}

function isString(value: unknown): value is string {
  return typeof value === "string";
}
