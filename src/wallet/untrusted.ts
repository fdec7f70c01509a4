const MAX_QUOTE_LENGTH = 200;

/** Whether a value is a whole number of millisats, 0 or more. */
export function isMsats(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

/** Quotes another program's text for an error message: shortened, on one line, and with anything like a key removed. */
export function quoteUntrusted(text: unknown): string {
  if (typeof text !== "string" || !text) return "it gave no reason";
  return JSON.stringify(
    text
      .replace(/[0-9a-f]{64,}/gi, "…")
      .slice(0, MAX_QUOTE_LENGTH)
      .replace(/\p{Cc}/gu, " "),
  );
}
