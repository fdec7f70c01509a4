const MAX_QUOTE_LENGTH = 200;

export function isMsats(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

/** Another program's words, fit for an error: short, on one line, and without anything that could be a key. */
export function quoteUntrusted(words: unknown): string {
  if (typeof words !== "string" || !words) return "it gave no reason";
  return JSON.stringify(
    words
      .replace(/[0-9a-f]{64,}/gi, "…")
      .slice(0, MAX_QUOTE_LENGTH)
      .replace(/\p{Cc}/gu, " "),
  );
}
