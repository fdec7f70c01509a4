import { type Cancel, type Clock, DAY, SECOND } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { wholeNumber } from "../../base/settings/formats.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { JobCount } from "../../store/tables/job-counter-table.js";
import type { JobBatch } from "../jobs/job-batch.js";
import type { JobWriter } from "../jobs/job-writer.js";
import type { SeriesPoint, SeriesQuery } from "./admin.js";
import { optionalArgument } from "./arguments.js";

const RESOLUTION = 10 * SECOND;
const FLUSH_DELAY = 2 * SECOND;
/** Each bin of latency ends this many times later than the one before. */
const BIN_GROWTH = 1.2;

export interface JobSeriesDeps {
  store: Store;
  writer: JobWriter;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

/** Counts jobs in memory, and adds the counts to the store now and then. A crash costs a chart its last seconds. */
export class JobSeries {
  readonly #deps: JobSeriesDeps;
  readonly #unflushed = new Map<string, JobCount>();
  #cancelFlush?: Cancel;

  constructor(deps: JobSeriesDeps) {
    this.#deps = deps;
    deps.writer.on("committed", (batch) => this.#countBatch(batch));
    deps.signal.addEventListener("abort", () => this.#flush());
  }

  async read(query: SeriesQuery): Promise<SeriesPoint[]> {
    const { store, clock } = this.#deps;
    const step = (optionalArgument("step", query.step, wholeNumber(10, 3600)) ?? 60) * SECOND;
    if (step % RESOLUTION !== 0) throw new SetupError("step must be a multiple of 10 seconds.");
    const most = Math.floor(DAY / step);
    const count = optionalArgument("points", query.points, wholeNumber(1, most)) ?? Math.min(60, most);
    const start = (Math.floor(clock.now() / step) - count + 1) * step;
    const groups = Array.from({ length: count }, (): JobCount[] => []);
    for (const tally of await store.read((tables) => tables.jobCounters.since(start, step)))
      groups[(tally.time - start) / step]?.push(tally);
    return groups.map((tallies, index) => pointOf(start + index * step, tallies));
  }

  #countBatch({ tx: { now }, touched }: JobBatch): void {
    const time = now - (now % RESOLUTION);
    for (const { before, record } of touched) {
      const { state } = record;
      if (!before) this.#count(time, "received", 0);
      if (state.name !== "finished") continue;
      const latency = state.outcome === "result" ? Math.max(1, now - record.receivedAt) : 1;
      this.#count(time, state.outcome, Math.ceil(Math.log(latency) / Math.log(BIN_GROWTH)));
    }
  }

  #count(time: number, what: string, bin: number): void {
    const { clock, signal } = this.#deps;
    const key = `${time} ${what} ${bin}`;
    const tally = this.#unflushed.get(key);
    if (tally) tally.count++;
    else this.#unflushed.set(key, { time, what, bin, count: 1 });
    if (!signal.aborted) this.#cancelFlush ??= clock.after(FLUSH_DELAY, () => this.#flush());
  }

  #flush(): void {
    const { store, log } = this.#deps;
    const tallies = [...this.#unflushed.values()];
    this.#unflushed.clear();
    this.#cancelFlush?.();
    this.#cancelFlush = undefined;
    if (tallies.length === 0) return;
    void inBackground(
      store.write((tx) => tx.jobCounters.add(tallies)),
      log,
    );
  }
}

function pointOf(time: number, tallies: JobCount[]): SeriesPoint {
  const sum = (name: string): number =>
    tallies.reduce((total, { what, count }) => total + (what === name ? count : 0), 0);
  const result = sum("result");
  const quantile = (share: number): number => {
    let seen = 0;
    for (const { what, bin, count } of tallies) {
      seen += what === "result" ? count : 0;
      if (seen >= share * result) return Math.floor(BIN_GROWTH ** bin);
    }
    return 0;
  };
  return {
    time,
    received: sum("received"),
    result,
    error: sum("error"),
    cancelled: sum("cancelled"),
    expired: sum("expired"),
    latency: result > 0 ? { p50: quantile(0.5), p95: quantile(0.95), p99: quantile(0.99) } : undefined,
  };
}
