import { parseJson, toText } from "../base/json.js";
import type { TemplatePart } from "./expand.js";

const OPENS_JSON = /^\s*(?=[[{])[\s[]*(\{\s*)?"/;

/**
 * Yields the text of each part of a string. Some published templates put values inside a string that is itself JSON,
 * as in `"{\"query\": \"{{in.query}}\"}"`. There a value is escaped, so that it cannot change the shape of that JSON.
 */
export function* textsOf(parts: readonly TemplatePart[]): Generator<string> {
  const isJson =
    typeof parts[0] === "string" && OPENS_JSON.test(parts.filter((part) => typeof part === "string").join(""));
  let inQuotes = false;
  for (const part of parts) {
    const text = typeof part === "string" ? part : toText(part.value);
    if (!isJson) yield text;
    else if (typeof part === "string") {
      for (const [token] of text.matchAll(/\\.|"/gs)) if (token === '"') inQuotes = !inQuotes;
      yield text;
    } else if (inQuotes) yield JSON.stringify(text).slice(1, -1);
    else yield parseJson(text) === undefined ? JSON.stringify(part.value ?? null) : text;
  }
}
