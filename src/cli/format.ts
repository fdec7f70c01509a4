const MAX_CELL = 200;

/** Text on one line, with nothing in it that a terminal would obey or that would turn the line round. */
export function escapeLine(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, (character) =>
    character === "\n" ? "\\n" : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Lines up the columns. A cell may be a stranger's text, and cannot pass for another row. */
export function formatTable(rows: string[][]): string {
  const cells = rows.map((row) =>
    row.map((cell) => escapeLine(cell.length > MAX_CELL ? `${cell.slice(0, MAX_CELL - 1).toWellFormed()}…` : cell)),
  );
  const widths: number[] = [];
  for (const row of cells)
    for (const [column, { length }] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, length);
  return cells
    .map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  "))
    .map((line) => line.trimEnd())
    .join("\n");
}

/** One record of RFC 4180. A spreadsheet would run a text that starts like a formula, so that gets a ' before it. */
export function csvRow(cells: (string | number)[]): string {
  const quoted = (text: string): string =>
    `"${escapeLine(text)
      .replace(/^(?=\s*[=+\-@＝＋－＠])/, "'")
      .replaceAll('"', '""')}"`;
  return cells.map((cell) => (typeof cell === "number" ? cell : quoted(cell))).join(",");
}

export function formatTime(time: number): string {
  return new Date(time).toISOString();
}
