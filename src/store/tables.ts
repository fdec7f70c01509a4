import { CursorTable } from "./cursors.js";
import { CustomerTable } from "./customers.js";
import type { Sql } from "./database.js";
import { JobTable } from "./jobs.js";
import { OutboxTable } from "./letters.js";
import { NodeTable } from "./nodes.js";
import { QueueTable } from "./queues.js";
import { RunnerTable } from "./runners.js";
import { WorkerTable } from "./workers.js";

/** The tables on a job's path by name, and any other through `of`. */
export class Tables {
  readonly jobs: JobTable;
  readonly queues: QueueTable;
  readonly outbox: OutboxTable;
  readonly customers: CustomerTable;
  readonly cursors: CursorTable;
  readonly workers: WorkerTable;
  readonly runners: RunnerTable;
  readonly nodes: NodeTable;
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
    this.jobs = new JobTable(sql);
    this.queues = new QueueTable(sql);
    this.outbox = new OutboxTable(sql);
    this.customers = new CustomerTable(sql);
    this.cursors = new CursorTable(sql);
    this.workers = new WorkerTable(sql);
    this.runners = new RunnerTable(sql);
    this.nodes = new NodeTable(sql);
  }

  of<Table>(table: new (sql: Sql) => Table): Table {
    return new table(this.#sql);
  }
}
