const MAX_CELL = 200;

/** Escapes line breaks, control characters and bidirectional overrides, so that a text prints safely on one line. */
export function escapeLine(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, (character) =>
    character === "\n" ? "\\n" : escapeCharacter(character),
  );
}

export function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Aligns rows in columns. Cells are escaped and shortened, so that a stranger's text cannot imitate another row. */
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

/**
 * Formats one CSV record (RFC 4180). A text that starts like a formula gets a leading ', so that no spreadsheet runs
 * it.
 */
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
