import type { Clock } from "../../../src/base/clock.js";

/** One run of a program. Every task goes through `run`, so the process can be frozen or killed between any two. */
export class Process implements Clock {
  readonly #clock: Clock;
  alive = true;
  /** How far this process's wall clock is ahead of the true time. */
  skew = 0;
  readonly #startedAt: number;
  readonly #atExit = new Set<() => void>();
  #held?: (() => void)[];

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#startedAt = clock.monotonic();
  }

  now() {
    return this.#clock.now() + this.skew;
  }

  monotonic() {
    return this.#clock.monotonic() - this.#startedAt;
  }

  after(delay: number, task: () => void) {
    let cancelled = false;
    const cancel = this.#clock.after(delay, () => this.run(() => cancelled || task()));
    return () => {
      cancelled = true;
      cancel();
    };
  }

  run(task: () => void) {
    if (this.#held) this.#held.push(task);
    else if (this.alive) task();
  }

  /** What the operating system does for a process that is gone, such as closing its sockets. */
  atExit(task: () => void) {
    if (this.alive) this.#atExit.add(task);
    else task();
  }

  freeze() {
    this.#held ??= [];
  }

  thaw() {
    for (const task of this.#held ?? []) this.after(0, task);
    this.#held = undefined;
  }

  kill() {
    this.alive = false;
    for (const task of this.#atExit) task();
    this.#atExit.clear();
  }
}
