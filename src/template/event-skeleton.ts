import { LRUCache } from "lru-cache";
import { JobError, messageOf, SetupError } from "../base/errors.js";
import { isRecord } from "../base/json.js";
import { library } from "../base/library.js";
import type { EventTemplate } from "../nostr/event.js";
import type { TemplatePart, ValueReference } from "./expand.js";
import { textsOf } from "./nested-json.js";

const MAX_EVENT_LENGTH = 20 * 1024 * 1024;
/** Matches a string, to pass over it, or the end of a list that another follows with no comma. */
const STRING_OR_LIST_END = /"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|\](?=\s*\[)/gs;

/** Parsed texts. They hold no values, so most requests from a template have the same one, and json5 is slow. */
const parsedTexts = new LRUCache<string, Record<string, unknown>>({
  maxSize: 256 * 1024,
  sizeCalculation: (_, text) => text.length,
  memoMethod: (text) => parseObject(text, false),
});

/** One string in an event, as a sequence of literal texts and references to values. */
export type Cell = readonly TemplatePart[];

/** An event whose JSON has been parsed before any value is inserted. No value can therefore change its shape. */
export interface EventSkeleton {
  readonly kind: Cell;
  readonly createdAt: Cell;
  readonly tags: readonly (readonly Cell[])[];
  readonly content: Cell;
}

/**
 * Parses the expanded template, with a placeholder standing in for each value. A placeholder consists only of digits,
 * so it is valid JSON both inside and outside quotes. A comma that is missing between two tags is supplied, unless
 * `strict` is set, as it is for the templates that we announce.
 */
export function parseSkeleton(parts: readonly TemplatePart[], { strict = false } = {}): EventSkeleton {
  const prefix = unusedPrefix(parts);
  // A placeholder ends in 1, because trailing zeros would be lost if it followed a decimal point.
  const placeholder = new RegExp(`(${prefix}\\d{6}1)`);
  const references = new Map<string, ValueReference>();
  const text = parts.map((part) => {
    if (typeof part === "string") return part;
    const digits = `${prefix}${String(references.size).padStart(6, "0")}1`;
    references.set(digits, part);
    return digits;
  });
  const cell = (value: unknown, what: string): Cell => {
    if (typeof value === "object" || (typeof value === "number" && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER))) {
      throw notAnEvent(`${what} must be text, in quotes`);
    }
    const pieces = String(value).split(placeholder);
    return pieces.filter((piece) => piece !== "").map((piece) => references.get(piece) ?? piece);
  };

  const json = text.join("");
  const {
    kind = "",
    created_at = "",
    tags = [],
    content = "",
  } = strict ? parseObject(json, true) : parsedTexts.memo(json);
  if (!Array.isArray(tags) || !tags.every(Array.isArray)) throw notAnEvent(`"tags" must be a list of lists`);
  return {
    kind: cell(kind, `"kind"`),
    createdAt: cell(created_at, `"created_at"`),
    tags: tags.map((tag) => tag.map((value) => cell(value, "each value of a tag"))),
    content: cell(content, `"content"`),
  };
}

/**
 * Inserts the values. A tag whose values are all absent is left out, unless a later tag with the same marker or key
 * depends on its position.
 */
export function fillSkeleton(skeleton: EventSkeleton, seconds: number): EventTemplate {
  let length = 0;
  const cellText = (cell: Cell): string => {
    let whole = "";
    for (const text of textsOf(cell)) {
      length += text.length;
      if (length > MAX_EVENT_LENGTH)
        throw new JobError(`A request may have ${MAX_EVENT_LENGTH} characters. Send less.`);
      whole += text;
    }
    return whole;
  };
  const wholeNumber = (text: string, field: string, max: number): number => {
    if (/^\d+$/.test(text) && Number(text) <= max) return Number(text);
    throw notAnEvent(`"${field}" must be a whole number up to ${max}, not "${text.slice(0, 40)}"`);
  };

  const laterGroups = new Set<string>();
  const tags = skeleton.tags.toReversed().flatMap((cells) => {
    const tag = cells.map(cellText);
    const values = tag[0] === "param" ? cells.slice(2) : cells.slice(1, tag[0] === "i" ? 2 : undefined);
    const group = tag[0] === "i" ? `i ${tag[4] ?? ""}` : tag[0] === "param" ? `param ${tag[1]}` : "";
    if (values.length > 0 && values.every(isAbsent) && !(group && laterGroups.has(group))) return [];
    laterGroups.add(group);
    return [tag];
  });
  return {
    kind: wholeNumber(cellText(skeleton.kind), "kind", 65_535),
    created_at: wholeNumber(cellText(skeleton.createdAt) || String(seconds), "created_at", Number.MAX_SAFE_INTEGER),
    tags: tags.reverse(),
    content: cellText(skeleton.content),
  };
}

function isAbsent(cell: Cell): boolean {
  return cell.length > 0 && cell.every((part) => typeof part !== "string" && part.value === undefined);
}

/**
 * Returns a prefix for placeholders that does not occur in the template. It is an 8 followed by five octal digits, so a
 * match can never begin in the digits that precede it.
 */
function unusedPrefix(parts: readonly TemplatePart[]): string {
  const texts = [...new Set(parts)].filter((part) => typeof part === "string");
  const taken = new Set(texts.flatMap((text) => text.match(/8[0-7]{5}/g) ?? []));
  let number = 0o52_637;
  while (taken.has(`8${number.toString(8)}`)) number++;
  return `8${number.toString(8)}`;
}

function parseObject(text: string, strict: boolean): Record<string, unknown> {
  let parsed: unknown;
  try {
    // Escape the Unicode line and paragraph separators, or json5 prints a warning.
    parsed = library("json5").parse(text.replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029"));
  } catch (error) {
    if (!strict)
      return parseObject(
        text.replace(STRING_OR_LIST_END, (found) => (found === "]" ? "]," : found)),
        true,
      );
    // Sections and placeholders shift the lines and columns, so quote the line itself.
    const line = text.split("\n")[(error as { lineNumber: number }).lineNumber - 1] ?? "";
    const near = line.replace(/8[0-7]{5}\d{6}1/g, "{{…}}").trim();
    const problem = messageOf(error).replace(/^JSON5: | at \d+:\d+$/g, "");
    throw notAnEvent(
      `its JSON has an ${problem}${near && ` in \`${near.slice(0, 120)}\``}. Check the commas and quotes`,
    );
  }
  if (!isRecord(parsed)) throw notAnEvent("it must be one JSON object");
  return parsed;
}

function notAnEvent(reason: string): SetupError {
  return new SetupError(`The template does not render to an event: ${reason}.`);
}
