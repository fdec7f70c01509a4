import { describe, expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import type { Database, SqlParameter, SqlTransaction } from "../../src/store/drivers/database.js";
import { PostgresConnection } from "../../src/store/drivers/postgres-connection.js";
import { Transaction } from "../../src/store/transaction.js";
import { addJobs, NO_POSTGRES, openStore, record, request, usePostgres } from "./rig.js";

/** Runs every statement that is on a job's path or in the once-a-second sweep, and returns them with their parameters. */
async function statementsOn(database: Database) {
  const statements = new Map<string, SqlParameter[]>();
  await database.transaction(async (sql) => {
    const note = (text: string, parameters: SqlParameter[]) => statements.set(text, parameters);
    const noting: SqlTransaction = {
      ...sql,
      all: (text, ...parameters) => note(text, parameters) && sql.all(text, ...parameters),
      run: (text, ...parameters) => note(text, parameters) && sql.run(text, ...parameters),
    };
    const tx = new Transaction(noting, () => {});
    const [job] = await addJobs(tx, [request()], ["queue"]);
    const ids = [job.event.id];
    const row = {
      letter: "l",
      destination: "d",
      events: [],
      json: "[]",
      failures: 0,
      priority: 0,
      dueAt: 0,
      expiresAt: 0,
      copies: 1,
    };
    await tx.jobs.known(ids);
    await tx.customers.countRequests([{ customer: "a", minute: 0, count: 1 }]);
    await tx.customers.cancellationsOf(ids);
    await tx.jobs.saveInputs(job);
    await tx.jobs.find(job.event.id);
    await tx.jobs.due(0, 10);
    await tx.jobs.openAfter(0, 10);
    await tx.queues.nonEmpty(["queue"]);
    await tx.queues.entriesOf([job.seq]);
    await tx.queues.lockFirst("queue", 10);
    await tx.queues.remove([job.seq]);
    await tx.workers.claimedBy("worker");
    await tx.workers.setLease("worker", "session", 0);
    await tx.jobs.lock(ids);
    await tx.jobs.save([{ ...job, record: record({ name: "finished", outcome: "result" }) }], 0);
    await tx.outbox.add([row]);
    await tx.outbox.lease("d", 0, 1, 10);
    await tx.outbox.postpone([row]);
    await tx.outbox.remove([row]);
  });
  expect(statements.size).toBeGreaterThan(20);
  return [...statements, ["select 1 from jobs where customer = $1", ["a"]] as [string, SqlParameter[]]];
}

/** The one statement that has no index to use, which shows that the check can fail. */
const UNINDEXED = ["select 1 from jobs where customer = $1"];

test("SQLite finds every row on a job's path by an index", async () => {
  const { database } = await openStore();
  const scanning: string[] = [];
  for (const [text, parameters] of await statementsOn(database)) {
    const plan = await database.read((sql) => sql.all<{ detail: string }>(`explain query plan ${text}`, ...parameters));
    if (plan.some(({ detail }) => /^SCAN (?!json_each|(\d+ )?CONSTANT|\(subquery|[rk]$)|AUTOMATIC/.test(detail)))
      scanning.push(text);
  }
  expect(scanning).toEqual(UNINDEXED);
});

interface PlanNode {
  "Node Type": string;
  "Relation Name"?: string;
  "Index Cond"?: string;
  Plans?: PlanNode[];
}

function scans(node: PlanNode): boolean {
  const reads = node["Relation Name"] && node["Node Type"] !== "ModifyTable";
  return Boolean(reads && !node["Index Cond"]) || (node.Plans ?? []).some(scans);
}

describe.skipIf(NO_POSTGRES)("PostgreSQL finds every row on a job's path by an index", () => {
  const fresh = usePostgres();

  test.for([
    ["in a new database", "select 1"],
    ["when the statistics say that the tables are empty", "vacuum analyze"],
  ] as const)("%s", async ([, preparation]) => {
    const url = await fresh();
    const statements = await statementsOn((await openStore(url)).database);
    const connection = await PostgresConnection.open(url, systemClock);
    onTestFinished(() => connection.close());
    await connection.script(preparation);
    const scanning: string[] = [];
    for (const [index, [text, parameters]] of statements.entries()) {
      await connection.script(`prepare p${index} as ${text}`);
      const [row] = await connection.query<{ "QUERY PLAN": [{ Plan: PlanNode }] }>(
        `explain (format json) execute p${index} (${parameters.map(() => "null").join()})`,
      );
      if (!row || scans(row["QUERY PLAN"][0].Plan)) scanning.push(text);
    }
    expect(scanning).toEqual(UNINDEXED);
  });
});
