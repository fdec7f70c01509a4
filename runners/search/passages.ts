const MAX_PASSAGE_LENGTH = 1000;
/**
 * Where to end a passage, in order of preference: at the end of a paragraph, a sentence, a line or a word. Anything
 * under 200 characters, such as a heading, stays with what follows it.
 */
const CUTS = [/^.{200,}?\n\s*\n/s, /^.{200,}(?:[.!?]\s|[。！？])/s, /^.{200,}\n/s, /^.{200,}\s/s];

/** Cuts a text into passages of up to 1,000 characters, between paragraphs where it can. */
export function passagesOf(whole: string): string[] {
  const text = whole.replace(/\r\n?/g, "\n");
  const passages: string[] = [];
  for (let start = 0; start < text.length; ) {
    const window = text.slice(start, start + MAX_PASSAGE_LENGTH);
    const cuts = start + MAX_PASSAGE_LENGTH < text.length ? CUTS : CUTS.slice(0, 1);
    const cut = cuts.map((pattern) => pattern.exec(window)?.[0]).find(Boolean);
    // Never split a surrogate pair.
    const passage = cut ?? window.replace(/(?<=.)[\ud800-\udbff]$/s, "");
    start += passage.length;
    if (passage.trim()) passages.push(passage.trim());
  }
  return passages;
}
