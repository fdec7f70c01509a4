import type { ComponentChildren, JSX } from "preact";
import { Alert, type Parent, type Tone } from "../../ui/components.js";
import type { Live } from "./api.js";

export function Figure({
  label,
  note,
  tone,
  children,
}: Parent & { label: string; note?: string; tone?: Tone }): JSX.Element {
  return (
    <div class={`card figure ${tone ?? ""}`}>
      <span>{label}</span>
      <strong>{children ?? "–"}</strong>
      <small>{note}</small>
    </div>
  );
}

/** Renders polled data once it has loaded. An unreachable pool is not reported here, since `App` reports it once. */
export function Loaded<Data>(props: { live: Live<Data>; children(data: Data): ComponentChildren }): JSX.Element {
  const { data, error } = props.live;
  return (
    <>
      {error && error.status > 0 && error.status !== 503 && <Alert>{error.message}</Alert>}
      {data !== undefined ? props.children(data) : !error && <p class="empty">Loading…</p>}
    </>
  );
}

export interface Column<Row> {
  title: string;
  /** `number` aligns it right, and `wide` leaves it out on a phone. */
  class?: string;
  cell(row: Row): ComponentChildren;
}

export function Table<Row>(props: { columns: Column<Row>[]; rows: Row[]; keyOf(row: Row): string }): JSX.Element {
  const { columns, rows, keyOf } = props;
  return (
    <div class="scrolls">
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th scope="col" class={column.class}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map((column) => (
                <td class={column.class}>{column.cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
