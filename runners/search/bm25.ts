import MiniSearch from "minisearch";
import { searchTermsOf } from "../search-terms.js";

/** How many passages are indexed before yielding to the event loop. */
const BATCH = 100;

/** Returns each passage's BM25 score, which is 0 if the passage has no word of the query. */
export async function scoreByWords(query: string, passages: readonly string[]): Promise<number[]> {
  const wanted = new Set(searchTermsOf(query));
  // The index is built for this one query, so all other words are left out.
  const index = new MiniSearch({
    fields: ["text"],
    tokenize: searchTermsOf,
    processTerm: (term) => wanted.has(term) && term,
  });
  await index.addAllAsync(
    passages.map((text, id) => ({ id, text })),
    { chunkSize: BATCH },
  );
  const scores = passages.map(() => 0);
  // MiniSearch multiplies by the number of words matched, which would favour "what is the" over the rare word.
  for (const { id, score, queryTerms } of index.search([...wanted].join(" "))) scores[id] = score / queryTerms.length;
  return scores;
}
