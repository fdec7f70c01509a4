import type { ComponentChildren, JSX } from "preact";
import type { Live } from "./api.js";
import { ago } from "./format.js";

export type Tone = "good" | "bad" | "busy" | "waiting" | "quiet";

interface Parent {
  children: ComponentChildren;
}

export function Badge({ tone, children }: Parent & { tone: Tone }): JSX.Element {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Card({ title, aside, children }: Parent & { title: string; aside?: ComponentChildren }): JSX.Element {
  return (
    <section class="card">
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Empty({ title, children }: Parent & { title: string }): JSX.Element {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

export function Alert({ children }: Parent): JSX.Element {
  return (
    <p class="alert" role="alert">
      {children}
    </p>
  );
}

export function Figure({ label, note, children }: Parent & { label: string; note?: string }): JSX.Element {
  return (
    <div class="card figure">
      <span>{label}</span>
      <strong>{children ?? "–"}</strong>
      <small>{note}</small>
    </div>
  );
}

/** Shows the first characters of a key or an id. */
export function Key({ value }: { value: string }): JSX.Element {
  return <code title={value}>{value.slice(0, 8)}</code>;
}

export function Ago({ time }: { time: number }): JSX.Element {
  const date = new Date(time);
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {ago(time)}
    </time>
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
  );
}
