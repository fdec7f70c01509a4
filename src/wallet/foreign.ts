const MAX_QUOTE_LENGTH = 200;

export type Fields = Record<string, unknown>;

/** The fields of a value that another program sent: none, unless it is an object. */
export function fieldsOf(value: unknown): Fields {
  return typeof value === "object" && value !== null ? (value as Fields) : {};
}

export function parseFields(json: string): Fields {
  try {
    return fieldsOf(JSON.parse(json));
  } catch {
    return {};
  }
}

export function isMsats(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

/** Another program's words, fit for an error: short, on one line, and without anything that could be a key. */
export function quoted(words: unknown): string {
  if (typeof words !== "string" || !words) return "it gave no reason";
  return JSON.stringify(
    words
      .replace(/[0-9a-f]{64,}/gi, "…")
      .slice(0, MAX_QUOTE_LENGTH)
      .replace(/\p{Cc}/gu, " "),
  );
}
