/**
 * Text is segmented this many characters at a time, because on Node 20 each segment takes time in proportion to the
 * whole string.
 */
const WINDOW = 512;
/**
 * Words in a window's last characters are left for the next window, since where a word ends can depend on what follows.
 */
const LOOKAHEAD = 32;

const WORDS = new Intl.Segmenter("en", { granularity: "word" });

/** Common words that say nothing of a text's subject. */
const STOP_WORDS: ReadonlySet<string> = new Set(
  `about after all also an and any are as at be because been but by can could did do does don't for from had has have he
  her him his how if in into is isn't it it's its me more my no not of on or our over she should so some such than that
  the their them then there these they this those to too up us very was we were what when where which while who why will
  with would you your
  al como con del el en es la las los para por que se su un una y de des du est et il le les pas pour qui sur une
  das dem der ein eine ist mit nicht sich und von zu che da di em os um uma
  во да же за из как на не но он она от по то что это في من على إلى عن और का की के को में से है हैं
  的 了 是 在 和 也 有 我 你 他 这 那 และ ที่ ของ ใน เป็น`.split(/\s+/),
);

/** Matches a word with no letter, a single alphabetic letter, or a Japanese particle or ending. */
const NOT_A_KEYWORD = /^(\P{L}*|[^\p{sc=Han}\p{sc=Hangul}]|\p{sc=Hiragana}{1,2})$/u;

/** Returns the `k` most frequent words of a text in any script, in lower case. In a tie the longer word comes first. */
export function topKeywords(text: string, k: number): string[] {
  const counts = new Map<string, number>();
  for (const word of wordsOf(text.normalize().toLowerCase().replaceAll("’", "'"))) {
    if (!STOP_WORDS.has(word) && !NOT_A_KEYWORD.test(word)) counts.set(word, (counts.get(word) ?? 0) + 1);
  }
  return [...counts]
    .sort(([a, aCount], [b, bCount]) => bCount - aCount || b.length - a.length)
    .slice(0, k)
    .map(([word]) => word);
}

function* wordsOf(text: string): Generator<string> {
  let start = 0;
  while (start < text.length) {
    const window = text.slice(start, start + WINDOW);
    for (const { segment, index, isWordLike } of WORDS.segment(window)) {
      if (index > 0 && index + segment.length > WINDOW - LOOKAHEAD) break;
      start += segment.length;
      if (isWordLike) yield segment;
    }
  }
}
