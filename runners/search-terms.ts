/** Scripts that put no spaces between words. Each of their characters is treated as a word. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/gu;
const WORD = /[\p{L}\p{M}\p{N}]+/gu;

/** Splits a text in any script into lower-case search terms. */
export function searchTermsOf(text: string): string[] {
  return text.normalize("NFKC").toLowerCase().replace(UNSPACED, " $& ").match(WORD) ?? [];
}
