import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { type Clock, systemClock } from "../../src/base/clock.js";
import type { ParsedRequest } from "../../src/nip90/request.js";
import { openDatabase } from "../../src/store/drivers/open-database.js";
import { Store } from "../../src/store/store.js";
import type { JobRecord, JobState } from "../../src/store/tables/job-record.js";
import type { StoredJob } from "../../src/store/tables/job-table.js";
import type { Transaction } from "../../src/store/transaction.js";
import { freshDatabase, POSTGRES_BIN, startPostgres } from "../support/databases.js";
import { recordingLog, scratchDir } from "../support/rig.js";

const PUBKEY = "a".repeat(64);
export const NO_POSTGRES = !process.env.TEST_DATABASE_URL && !POSTGRES_BIN;
export const AWKWARD = "nul \0, lone \ud800 \udc00, \\u0000, 'quoted' \"twice\"; $1 \n😀";

/** Returns a function that creates a database for one test, and returns its URL. Without TEST_DATABASE_URL it starts a server. */
export function usePostgres() {
  let own: Awaited<ReturnType<typeof startPostgres>> | undefined;
  beforeAll(async () => {
    if (!process.env.TEST_DATABASE_URL) own = await startPostgres({ fsync: "off" });
  });
  afterAll(() => own?.stop());
  return async (options?: string) => {
    const { url, drop } = await freshDatabase(own?.url, options);
    onTestFinished(drop);
    return url;
  };
}

/** For `describe.for`: each database, with a hook like `usePostgres`. SQLite's URL is undefined. */
export const DATABASES: { name: string; use(): () => Promise<string | undefined> }[] = [
  { name: "SQLite", use: () => async () => undefined },
  ...(NO_POSTGRES ? [] : [{ name: "PostgreSQL", use: usePostgres }]),
];

export async function openStore(
  url?: string,
  { dir = scratchDir(), pubkey = PUBKEY, clock = systemClock as Clock } = {},
) {
  const { log, lines } = recordingLog();
  const database = await openDatabase(url, dir, clock, log);
  const store = await Store.open(database, pubkey, systemClock, log);
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= store.close());
  onTestFinished(close);
  return { store, database, dir, lines, close };
}

export function request(customer = "customer", content = "") {
  const event = { id: randomBytes(32).toString("hex"), pubkey: customer, kind: 5003, tags: [["i", content]], content };
  return { event, job: { provider: PUBKEY } } as ParsedRequest;
}

export function record(state: JobState = { name: "queued" }, expiresAt = 5000): JobRecord {
  return { state, receivedAt: 0, expiresAt, declinedBy: [], deaths: 0, retries: 0, feedback: 0, depth: 0, marks: [] };
}

/** Stores the requests as open jobs, in this order, and puts them in the queues. */
export async function addJobs(tx: Transaction, requests: ParsedRequest[], queues: string[] = []) {
  const numbers = await tx.jobs.insert(requests.map(({ event }) => event));
  const jobs = requests.map(({ event }): StoredJob => ({ seq: numbers.get(event.id) ?? 0, event, record: record() }));
  await tx.jobs.save(jobs, tx.now);
  await tx.queues.add(
    queues.flatMap((queue) => jobs.map(({ seq, event }) => ({ queue, job: seq, customer: event.pubkey }))),
  );
  return jobs as [StoredJob, StoredJob, StoredJob, ...StoredJob[]];
}

/** A promise, and the function that resolves it. */
export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { opened, open };
}
