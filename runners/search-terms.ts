/** These scripts put no space between words, so each of their characters stands for one. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/gu;
const WORD = /[\p{L}\p{M}\p{N}]+/gu;

/** The words by which a text in any script is found, in lower case. */
export function searchTermsOf(text: string): string[] {
  return text.normalize("NFKC").toLowerCase().replace(UNSPACED, " $& ").match(WORD) ?? [];
}
