export interface Row {
  figure: string;
  /** NaN if it could not be measured on this machine. */
  value: number;
  unit: string;
  target?: { text: string; met(value: number): boolean };
}

export const atLeast = (bound: number): Row["target"] => ({ text: `≥ ${bound}`, met: (value) => value >= bound });
export const atMost = (bound: number): Row["target"] => ({ text: `≤ ${bound}`, met: (value) => value <= bound });
export const under = (bound: number): Row["target"] => ({ text: `< ${bound}`, met: (value) => value < bound });

export function row(figure: string, value: number, unit: string, target?: Row["target"]): Row {
  return { figure, value, unit, target };
}

export function verdictOf({ value, target }: Row): "met" | "MISSED" | "not measured" | "" {
  if (Number.isNaN(value)) return "not measured";
  if (!target) return "";
  return target.met(value) ? "met" : "MISSED";
}

/** A Markdown table that also reads well in a terminal. */
export function table(rows: Row[]): string {
  const head = ["Figure", "Median", "Target", "Verdict"];
  const body = rows.map((one) => [one.figure, amountOf(one), one.target?.text ?? "", verdictOf(one)]);
  const widths = head.map((title, column) =>
    Math.max(title.length, ...body.map((cells) => cells[column]?.length ?? 0)),
  );
  return [head, widths.map((width) => "-".repeat(width)), ...body]
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | ")} |`)
    .join("\n");
}

function amountOf({ value, unit }: Row): string {
  if (Number.isNaN(value)) return "";
  const digits = Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
  return `${value.toLocaleString("en-US", digits)} ${unit}`;
}
