import type { JSX } from "preact";
import type { SeriesPoint } from "../../pool/admin/admin.js";
import { Card, type Tone } from "../../ui/components.js";
import { timeOfDay } from "../../ui/format.js";

export interface ChartSeries {
  label: string;
  tone: Tone;
  of(point: SeriesPoint): number | undefined;
}

interface ChartProps {
  title: string;
  /** Bars are stacked. */
  shape: "bars" | "lines";
  points: SeriesPoint[];
  series: ChartSeries[];
  format(value: number): string;
}

/** An SVG chart. Its coordinates are one unit per point horizontally, and 0 (top) to 1 (bottom) vertically. */
export function Chart({ title, shape, points, series, format }: ChartProps): JSX.Element {
  const rows = points.map((point) => series.map((one) => one.of(point)));
  const peak = Math.max(...rows.flatMap((row) => (shape === "bars" ? sum(row) : row.map((value) => value ?? 0))));
  const top = roundedUp(peak);
  const legend = series.map(({ label, tone }) => <small class={tone}>{label}</small>);
  const describe = (row: (number | undefined)[]): string =>
    row.flatMap((value, at) => (value === undefined ? [] : `${series[at]?.label} ${format(value)}`)).join(", ");

  const bars = (at: number): string[] =>
    rows.map((row, x) => `M${x + 0.12} ${1 - sum(row.slice(0, at)) / top}h.76v${-(row[at] ?? 0) / top}h-.76z`);
  // The zero-length segment `h0` draws a dot for a point that has no neighbour.
  const line = (at: number): string[] =>
    rows.map(({ [at]: value }, x) =>
      value === undefined ? "" : `${rows[x - 1]?.[at] === undefined ? "M" : "L"}${x + 0.5} ${1 - value / top}h0`,
    );

  return (
    <Card title={title} aside={<span class="legend">{legend}</span>}>
      <div class="body chart">
        <div class="levels">
          {[top, top / 2, 0].map((level) => (
            <small>{format(level)}</small>
          ))}
        </div>
        <svg
          viewBox={`0 0 ${points.length} 1`}
          preserveAspectRatio="none"
          role="img"
          aria-label={`${title}. The highest is ${format(peak)}.`}
        >
          <path class="grid" d={[0, 0.5, 1].map((y) => `M0 ${y}H${points.length}`).join("")} />
          {series.map(({ tone }, at) => (
            <path class={`${shape} ${tone}`} d={(shape === "bars" ? bars : line)(at).join("")} />
          ))}
          {points.map(({ time }, x) => (
            <rect class="slot" x={x} width={1} height={1}>
              <title>{`${timeOfDay(time)}: ${describe(rows[x] ?? []) || "none"}`}</title>
            </rect>
          ))}
        </svg>
        <div class="times">
          {[0, points.length >> 1, -1].map((at) => (
            <small>{timeOfDay(points.at(at)?.time ?? 0)}</small>
          ))}
        </div>
      </div>
    </Card>
  );
}

export function sum(values: (number | undefined)[]): number {
  return values.reduce<number>((total, value = 0) => total + value, 0);
}

/** Rounds the axis maximum up to a number whose half is also round. */
function roundedUp(peak: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(peak, 2)));
  return unit * ([2, 4, 6, 8].find((multiple) => multiple * unit >= peak) ?? 10);
}
