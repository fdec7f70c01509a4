import type { Cancel, Clock } from "../../base/clock.js";

const MAX_PREFETCH = 32;
/** A run counts as quick if it takes at most this many milliseconds. */
const QUICK_RUN = 5;
/** Prefetching starts after this many quick runs. */
const QUICK_RUNS_NEEDED = 8;
/** The waiting jobs are handed back if no run ends for this many milliseconds, since another node may be free. */
const STALL_TIMEOUT = 100;

/** A job that was offered while its runner had no free slot. */
export interface PrefetchedJob {
  start(): void;
  /** Hands it back to the pool. */
  release(): void;
}

/**
 * The jobs that wait on this node for one of a runner's slots. Getting the next job from the pool takes two commits,
 * which is longer than a quick job runs, so a runner whose jobs are quick keeps some ready.
 */
export class PrefetchQueue {
  readonly #clock: Clock;
  readonly #waiting: PrefetchedJob[] = [];
  /** Grows by one with each quick run, and is halved by a slow one. */
  #score = 0;
  #cancelStall?: Cancel;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get size(): number {
    return this.#waiting.length;
  }

  /** How many jobs the pool may offer beyond the free slots. */
  get limit(): number {
    return Math.max(0, this.#score - QUICK_RUNS_NEEDED);
  }

  add(job: PrefetchedJob): void {
    if (this.#waiting.push(job) === 1) this.#watchForStall();
  }

  /** Call it when a run that took `duration` milliseconds has freed its slot. It starts the next job, if one waits. */
  next(duration: number): void {
    // A run that blocks the event loop keeps the timer from firing.
    if (duration > STALL_TIMEOUT) this.releaseAll();
    const grown = Math.min(this.#score + 1, QUICK_RUNS_NEEDED + MAX_PREFETCH);
    this.#score = duration <= QUICK_RUN ? grown : Math.floor(this.#score / 2);
    const job = this.#waiting.shift();
    this.#watchForStall();
    job?.start();
  }

  /** Hands back the waiting jobs, and stops prefetching until the runs are quick again. */
  releaseAll(): void {
    this.#score = 0;
    this.#cancelStall?.();
    for (const job of this.#waiting.splice(0)) job.release();
  }

  #watchForStall(): void {
    this.#cancelStall?.();
    this.#cancelStall = this.size > 0 ? this.#clock.after(STALL_TIMEOUT, () => this.releaseAll()) : undefined;
  }
}
