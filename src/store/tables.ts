import { Cursors } from "./cursors.js";
import { Customers } from "./customers.js";
import type { Sql } from "./database.js";
import { Jobs } from "./jobs.js";
import { Letters } from "./letters.js";
import { Nodes } from "./nodes.js";
import { Queues } from "./queues.js";
import { Runners } from "./runners.js";
import { Workers } from "./workers.js";

/** The tables on a job's path by name, and any other through `of`. */
export class Tables {
  readonly jobs: Jobs;
  readonly queues: Queues;
  readonly letters: Letters;
  readonly customers: Customers;
  readonly cursors: Cursors;
  readonly workers: Workers;
  readonly runners: Runners;
  readonly nodes: Nodes;
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
    this.jobs = new Jobs(sql);
    this.queues = new Queues(sql);
    this.letters = new Letters(sql);
    this.customers = new Customers(sql);
    this.cursors = new Cursors(sql);
    this.workers = new Workers(sql);
    this.runners = new Runners(sql);
    this.nodes = new Nodes(sql);
  }

  of<Table>(table: new (sql: Sql) => Table): Table {
    return new table(this.#sql);
  }
}
