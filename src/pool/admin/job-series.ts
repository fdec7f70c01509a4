import { type Cancel, type Clock, DAY, SECOND } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { wholeNumber } from "../../base/settings/formats.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { JobCount } from "../../store/tables/job-counter-table.js";
import type { JobBatch } from "../jobs/job-batch.js";
import type { JobWriter } from "../jobs/job-writer.js";
import { statusSince } from "../jobs/timeline.js";
import type { SeriesPoint, SeriesQuery } from "./admin.js";
import { optionalArgument } from "./arguments.js";

const RESOLUTION = 10 * SECOND;
const FLUSH_DELAY = 2 * SECOND;
/** Latencies are counted in a histogram. Each bin's upper bound is this many times the previous one's. */
const BIN_GROWTH = 1.2;

export interface JobSeriesDeps {
  store: Store;
  writer: JobWriter;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

/**
 * The time series behind the dashboard's charts. Jobs are counted in memory and flushed to the store every 2 seconds,
 * so a crash loses the last counts.
 */
export class JobSeries {
  readonly #deps: JobSeriesDeps;
  readonly #unflushed = new Map<string, JobCount>();
  #cancelFlush?: Cancel;

  constructor(deps: JobSeriesDeps) {
    this.#deps = deps;
    deps.writer.on("committed", (batch) => this.#countBatch(batch));
    deps.writer.on("delivered", (time, latency) => {
      this.#count(time, "result", Math.ceil(Math.log(Math.max(1, latency)) / Math.log(BIN_GROWTH)));
    });
    deps.signal.addEventListener("abort", () => this.#flush());
  }

  async read(query: SeriesQuery): Promise<SeriesPoint[]> {
    const { store, clock } = this.#deps;
    const step = (optionalArgument("step", query.step, wholeNumber(10, 3600)) ?? 60) * SECOND;
    if (step % RESOLUTION !== 0) throw new SetupError("step must be a multiple of 10 seconds.");
    const maxPoints = Math.floor(DAY / step);
    const count = optionalArgument("points", query.points, wholeNumber(1, maxPoints)) ?? Math.min(60, maxPoints);
    const start = (Math.floor(clock.now() / step) - count + 1) * step;
    const groups = Array.from({ length: count }, (): JobCount[] => []);
    for (const counter of await store.read((tables) => tables.jobCounters.since(start, step)))
      groups[(counter.time - start) / step]?.push(counter);
    return groups.map((counters, index) => pointOf(start + index * step, counters));
  }

  #countBatch({ tx: { now }, touched }: JobBatch): void {
    for (const { before, record } of touched) {
      const { state } = record;
      if (!before) this.#count(now, "received", 0);
      // A retry takes back the outcome that was counted, so that each job counts once.
      if (before?.state.name === "finished" && before.state.outcome !== "result" && state.name !== "finished")
        this.#count(statusSince(before), before.state.outcome, 0, -1);
      // A result is counted when it is delivered.
      if (state.name === "finished" && state.outcome !== "result") this.#count(now, state.outcome, 0);
    }
  }

  #count(now: number, what: string, bin: number, count = 1): void {
    const time = now - (now % RESOLUTION);
    const { clock, signal } = this.#deps;
    const key = `${time} ${what} ${bin}`;
    const counter = this.#unflushed.get(key);
    if (counter) counter.count += count;
    else this.#unflushed.set(key, { time, what, bin, count });
    if (!signal.aborted) this.#cancelFlush ??= clock.after(FLUSH_DELAY, () => this.#flush());
  }

  #flush(): void {
    const { store, log } = this.#deps;
    const counters = [...this.#unflushed.values()];
    this.#unflushed.clear();
    this.#cancelFlush?.();
    this.#cancelFlush = undefined;
    if (counters.length === 0) return;
    void inBackground(
      store.write((tx) => tx.jobCounters.add(counters)),
      log,
    );
  }
}

function pointOf(time: number, counters: JobCount[]): SeriesPoint {
  // A sum is negative if a retry took back a count that a crash had lost.
  const sum = (name: string): number =>
    Math.max(
      0,
      counters.reduce((total, { what, count }) => total + (what === name ? count : 0), 0),
    );
  const result = sum("result");
  const quantile = (share: number): number => {
    let seen = 0;
    for (const { what, bin, count } of counters) {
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
