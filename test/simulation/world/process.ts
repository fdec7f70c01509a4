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
  #thread?: Process;
  /** How many runs block the event loop, and the tasks that wait for them. */
  #blocks = 0;
  readonly #blocked: (() => void)[] = [];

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
    else if (this.#blocks > 0) this.#blocked.push(task);
    else if (this.alive) task();
  }

  /** A second thread. It freezes and dies with the process, but goes on while the event loop is blocked. */
  get thread(): Process {
    this.#thread ??= new Process(this.#clock);
    return this.#thread;
  }

  /** Blocks the event loop, as synchronous code does. Resolves before any task that has waited meanwhile. */
  block(duration: number) {
    this.#blocks++;
    return new Promise<void>((resolve) => {
      this.thread.after(duration, () => {
        this.#blocks--;
        resolve();
        for (const task of this.#blocked.splice(0)) this.after(0, task);
      });
    });
  }

  /** What the operating system does for a process that is gone, such as closing its sockets. */
  atExit(task: () => void) {
    if (this.alive) this.#atExit.add(task);
    else task();
  }

  freeze() {
    this.#held ??= [];
    this.#thread?.freeze();
  }

  thaw() {
    for (const task of this.#held ?? []) this.after(0, task);
    this.#held = undefined;
    this.#thread?.thaw();
  }

  kill() {
    this.alive = false;
    this.#thread?.kill();
    for (const task of this.#atExit) task();
    this.#atExit.clear();
  }
}
