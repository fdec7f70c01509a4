import { EventEmitter } from "node:events";
import type { Logger } from "../../base/logger.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { JobRecord } from "../../store/tables/job-record.js";
import type { Transaction } from "../../store/transaction.js";
import type { Admission, IncomingRequest } from "./admission.js";
import type { JobCommand } from "./commands.js";
import type { Dispatcher } from "./dispatcher.js";
import { JobBatch, type JobBatchDeps } from "./job-batch.js";

export interface JobWriterDeps extends JobBatchDeps {
  store: Store;
  admission: Admission;
  dispatcher: Dispatcher;
  log: Logger;
}

type CommitHook = (round: JobBatch) => Promise<void>;

interface Command {
  incoming?: IncomingRequest;
  /** Runs with the job locked and in the round, if it is open. */
  task?: { id: string; run(round: JobBatch): unknown };
}

/** The one way to change a job. Whatever is asked during one commit is done in the next, as one round. */
export class JobWriter extends EventEmitter<{
  /** This process has committed a change to a job. */
  changed: [id: string, record: JobRecord];
}> {
  readonly #deps: JobWriterDeps;
  readonly #submit: (command: Command) => Promise<unknown>;
  readonly #sequels: CommitHook[] = [];
  #waking = false;

  constructor(deps: JobWriterDeps) {
    super();
    this.#deps = deps;
    this.#submit = deps.store.batch((tx, commands) => this.#play(tx, commands));
    deps.store.on("queued", ({ queue }) => {
      deps.dispatcher.markNonEmpty(queue);
      this.wake();
    });
  }

  /** Resolves once the request is stored, now or earlier. */
  async admit(incoming: IncomingRequest): Promise<void> {
    await this.#submit({ incoming });
  }

  /** Resolves once the step is committed, with the job as the step left it, or with nothing if it did not apply. */
  apply(id: string, command: JobCommand): Promise<JobRecord | undefined> {
    return this.withJob(id, (round) => {
      const entry = round.get(id);
      return entry && round.apply(entry, command) ? entry.record : undefined;
    });
  }

  /** For steps that depend on other tables, or change them. Resolves once it is all committed. */
  withJob<Result>(id: string, run: (round: JobBatch) => Result | Promise<Result>): Promise<Result> {
    return this.#submit({ task: { id, run } }) as Promise<Result>;
  }

  /** Adds work that each round is to do in its own transaction, once its jobs have changed. */
  follow(sequel: CommitHook): void {
    this.#sequels.push(sequel);
  }

  /** Starts a round if there are offers to make. */
  wake(): void {
    if (this.#waking || !this.#deps.dispatcher.hasWork) return;
    this.#waking = true;
    void inBackground(this.#submit({}), this.#deps.log);
  }

  async #play(tx: Transaction, commands: Command[]): Promise<unknown[]> {
    const { admission, dispatcher } = this.#deps;
    const round = new JobBatch(tx, this.#deps);
    this.#waking = false;

    const incomingRequests = commands.flatMap(({ incoming }) => incoming ?? []);
    if (incomingRequests.length > 0) await admission.admit(round, incomingRequests);
    const ids = commands.flatMap(({ task }) => task?.id ?? []);
    if (ids.length > 0) round.adopt(await tx.jobs.lock(ids));
    const results: unknown[] = [];
    for (const { task } of commands) results.push(await task?.run(round));
    await dispatcher.dispatch(round);
    await round.save();
    for (const sequel of this.#sequels) await sequel(round);

    tx.afterCommit(() => {
      for (const { event, record, before } of round.touched)
        if (record !== before) this.emit("changed", event.id, record);
      // A round reads only so many jobs from a queue. If it got anywhere with those, the next may too.
      if (round.touched.length > 0) this.wake();
    });
    return results;
  }
}
