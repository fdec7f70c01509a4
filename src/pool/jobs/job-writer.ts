import { EventEmitter } from "node:events";
import type { Logger } from "../../base/logger.js";
import type { NostrEvent } from "../../nostr/event.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { JobRecord } from "../../store/tables/job-record.js";
import type { Transaction } from "../../store/transaction.js";
import type { Admission, IncomingRequest } from "./admission.js";
import type { CompleteCommand, JobCommand } from "./commands.js";
import type { Dispatcher } from "./dispatcher.js";
import { JobBatch, type JobBatchDeps } from "./job-batch.js";
import { type WhileHeld, whileHeld } from "./job-hold.js";
import { OfferedJobs } from "./offered-jobs.js";

/** Extra writes that must commit together with a batch. It runs in the batch's transaction, after the jobs are saved. */
export type CommitHook = (batch: JobBatch) => Promise<void>;

export interface JobWriterDeps extends JobBatchDeps {
  store: Store;
  admission: Admission;
  dispatcher: Dispatcher;
  /** Run in this order for every batch. */
  commitHooks: readonly CommitHook[];
  /**
   * Reads what a reply needs besides the result, which must not happen in a transaction. It may fail the job. `request`
   * is given if it is in memory.
   */
  prepareResult?(id: string, command: CompleteCommand, request?: NostrEvent): Promise<JobCommand> | undefined;
  log: Logger;
}

/** What a task returns in place of running, if its job is held. */
const HELD = Symbol("held");

interface Task {
  id?: string;
  whileHeld?: WhileHeld;
  run(batch: JobBatch): unknown;
}

/** One caller's part of a batch. An empty one only makes the dispatcher run. */
interface Write {
  incoming?: IncomingRequest;
  task?: Task;
  /** Roughly how much text it adds to the transaction. */
  bytes?: number;
}

/**
 * The only way to create or change a job. It uses group commit: changes that arrive during a commit go into the next
 * one, as one transaction. Each batch admits new requests, applies commands, makes offers, saves, and runs the hooks.
 */
export class JobWriter extends EventEmitter<{
  /** This process has committed a batch. For observers that write nothing, such as metrics. */
  committed: [batch: JobBatch];
  /** This process has committed a change to a job. */
  changed: [id: string, record: JobRecord];
  /** This process has recorded that a result reached its customer. `latency` is how long it took to make. */
  delivered: [time: number, latency: number];
}> {
  readonly #deps: JobWriterDeps;
  readonly #submit: (write: Write) => Promise<unknown>;
  readonly #offered = new OfferedJobs();
  #dispatchRequested = false;

  constructor(deps: JobWriterDeps) {
    super();
    this.#deps = deps;
    this.#submit = deps.store.batch(
      (tx, writes) => this.#runBatch(tx, writes),
      ({ bytes }) => bytes ?? 0,
    );
    deps.store.on("queued", ({ queue }) => {
      deps.dispatcher.markNonEmpty(queue);
      this.requestDispatch();
    });
  }

  /** Stores a request as a new job, unless it is stored already. Resolves after the commit. */
  async admit(incoming: IncomingRequest): Promise<void> {
    await this.#submit({ incoming });
  }

  /** Applies a command. Resolves after the commit with the new record, or `undefined` if the command did not apply. */
  apply(id: string, command: JobCommand): Promise<JobRecord | undefined> {
    const prepared =
      command.type === "complete" ? this.#deps.prepareResult?.(id, command, this.#offered.eventOf(id)) : undefined;
    return prepared ? prepared.then((ready) => this.#apply(id, ready)) : this.#apply(id, command);
  }

  #apply(id: string, command: JobCommand): Promise<JobRecord | undefined> {
    const run = (batch: JobBatch): JobRecord | undefined => {
      const job = batch.get(id);
      return job && batch.apply(job, command) ? job.record : undefined;
    };
    const bytes = "text" in command ? command.text?.length : 0;
    return this.#run({ id, run, whileHeld: this.#deps.hold.upTo > 0 ? whileHeld(command) : "apply" }, bytes);
  }

  #run<Result>(task: Task, bytes?: number): Promise<Result> {
    const { hold, log } = this.#deps;
    const write = { task, bytes };
    const submitted = this.#submit(write) as Promise<Result>;
    if (hold.upTo === 0) return submitted;
    return submitted.then((result) => {
      if (result !== HELD) return result;
      if (task.whileHeld === "drop") return undefined as Result;
      const later = hold.released().then(() => this.#submit(write) as Promise<Result>);
      return task.whileHeld === "wait" ? later : (void inBackground(later, log) as Result);
    });
  }

  /**
   * Runs a function in the next batch, for changes that also involve other tables. If the job is open, it is locked and
   * `batch.get` returns it. If it is held, this waits until it is not. Resolves after the commit.
   */
  withJob<Result>(id: string, run: (batch: JobBatch) => Result | Promise<Result>): Promise<Result> {
    return this.#run({ id, run, whileHeld: "wait" });
  }

  /** Like `withJob`, but does not wait for a held job. It is for the recovery that the hold waits for. */
  withHeldJob<Result>(id: string, run: (batch: JobBatch) => Result | Promise<Result>): Promise<Result> {
    return this.#run({ id, run, whileHeld: "apply" });
  }

  /** Runs a function in the next batch, and leaves it to lock the jobs that it changes. Resolves after the commit. */
  async inBatch(run: (batch: JobBatch) => Promise<void>): Promise<void> {
    await this.#submit({ task: { run } });
  }

  /** Starts a batch if a free slot could be offered a queued job. */
  requestDispatch(): void {
    if (this.#dispatchRequested || !this.#deps.dispatcher.hasWork) return;
    this.#dispatchRequested = true;
    void inBackground(this.#submit({}), this.#deps.log);
  }

  async #runBatch(tx: Transaction, writes: Write[]): Promise<unknown[]> {
    const { admission, dispatcher, hold, commitHooks } = this.#deps;
    const batch = new JobBatch(tx, this.#deps);
    this.#dispatchRequested = false;

    const requests = writes.flatMap(({ incoming }) => incoming ?? []);
    if (requests.length > 0) await admission.admit(batch, requests);
    const ids = writes.flatMap(({ task }) => task?.id ?? []);
    if (ids.length > 0) batch.addLocked(await this.#offered.lock(tx, ids));
    const results: unknown[] = [];
    for (const { task } of writes) {
      const job = task?.id && task.whileHeld !== "apply" ? batch.get(task.id) : undefined;
      results.push(job && hold.covers(job) ? HELD : await task?.run(batch));
    }
    await dispatcher.dispatch(batch);
    await batch.save();
    for (const hook of commitHooks) await hook(batch);

    tx.afterCommit(() => {
      const { touched } = batch;
      this.#offered.update(touched);
      this.emit("committed", batch);
      for (const { event, record, before } of touched) if (record !== before) this.emit("changed", event.id, record);
      // A batch reads a limited number of jobs from each queue. If this one made progress, more may be waiting.
      if (touched.length > 0) this.requestDispatch();
    });
    return results;
  }
}
