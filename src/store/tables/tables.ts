import type { Sql } from "../drivers/database.js";
import { CursorTable } from "./cursor-table.js";
import { CustomerTable } from "./customer-table.js";
import { JobTable } from "./job-table.js";
import { NodeTable } from "./node-table.js";
import { OutboxTable } from "./outbox-table.js";
import { QueueTable } from "./queue-table.js";
import { RunnerTable } from "./runner-table.js";
import { WorkerTable } from "./worker-table.js";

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
