import type { Clock } from "../../base/clock.js";
import { retry } from "../../base/retry.js";
import type { SenderStore } from "../../evm/transaction-sender.js";
import { openSqliteFile } from "../../store/migrations/sqlite-file.js";

const MIGRATIONS = ["create table journal (key text primary key, json text not null)"];
/** With back-off, a little longer than the two minutes for which another run may wait for a block. */
const OPEN_ATTEMPTS = 40;

/**
 * Runs the work with an account's journal, which holds its pending transaction and the data that it has bought. The
 * file's lock makes runs take turns, so that no two use one nonce.
 */
export async function withJournal<Result>(
  path: string,
  clock: Clock,
  work: (journal: SenderStore) => Promise<Result>,
): Promise<Result> {
  const database = await retry(clock, () => openSqliteFile(path, MIGRATIONS, clock), {
    when: (error, failures) => failures < OPEN_ATTEMPTS && isLocked(error),
  });
  const run = (text: string, ...values: string[]): Promise<void> =>
    database.transaction((sql) => sql.run(text, ...values));
  return work({
    async get(key) {
      const [row] = await database.read((sql) =>
        sql.all<{ json: string }>("select json from journal where key = $1", key),
      );
      return row && JSON.parse(row.json);
    },
    set: (key, value) => run("insert or replace into journal values ($1, $2)", key, JSON.stringify(value)),
    take: (key) => run("delete from journal where key = $1", key),
  }).finally(() => database.close());
}

function isLocked(error: unknown): boolean {
  return error instanceof Error && (("code" in error && error.code === "SQLITE_BUSY") || isLocked(error.cause));
}
