/** Returns the known name that `typed` is most likely a typing error for, or `undefined` if none is close. */
export function nearestName(typed: string, known: readonly string[]): string | undefined {
  const scored = known.map((name) => ({ name, edits: editDistance(typed.toLowerCase(), name.toLowerCase()) }));
  const close = scored.filter(({ name, edits }) => edits <= (name.length < 10 ? 1 : 2));
  return close.sort((a, b) => a.edits - b.edits)[0]?.name;
}

/** The Levenshtein distance: how many characters must be added, removed or replaced to turn one text into the other. */
function editDistance(from: string, to: string): number {
  let row = Array.from({ length: to.length + 1 }, (_, column) => column);
  for (let line = 1; line <= from.length; line++) {
    const above = row;
    row = [line];
    for (let column = 1; column <= to.length; column++) {
      const replaced = Number(above[column - 1]) + Number(from[line - 1] !== to[column - 1]);
      row.push(Math.min(replaced, Number(above[column]) + 1, Number(row[column - 1]) + 1));
    }
  }
  return Number(row.at(-1));
}
