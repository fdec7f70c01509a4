// The drivers rely on a few things that pg and libsql do not document. An upgrade that changes one fails here.
import { once } from "node:events";
import { type AddressInfo, createServer, Socket } from "node:net";
import { join } from "node:path";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { OutageError } from "../../src/store/drivers/database.js";
import { isServerDown, PostgresConnection } from "../../src/store/drivers/postgres-connection.js";
import { SqliteDatabase } from "../../src/store/drivers/sqlite-database.js";
import { scratchDir } from "../support/rig.js";

/** AuthenticationOk and ReadyForQuery, as PostgreSQL's wire protocol has them. */
const LOGGED_IN = Buffer.from("R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I", "latin1");

/** Listens on loopback until the test ends, and returns a database URL for it. */
async function listen(onConnection: (socket: Socket) => void) {
  const server = createServer((socket) => onConnection(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `postgres://user@127.0.0.1:${(server.address() as AddressInfo).port}/name?sslmode=disable`;
}

describe("pg", () => {
  test("`connection.stream` is the socket: corking it holds back pipelined statements, and destroying it fails them", async () => {
    let received = "";
    const url = await listen((socket) =>
      socket.once("data", () => socket.on("data", (data) => (received += data)).write(LOGGED_IN)),
    );
    const client = new pg.Client({ connectionString: url, pipeline: true }).on("error", () => {});
    await client.connect();
    const { stream } = client.connection;
    expect(stream).toBeInstanceOf(Socket);

    stream.cork();
    const replies = Promise.allSettled(
      ["first", "second"].map((name) => client.query({ name, text: `select ${name}` })),
    );
    expect(stream.writableLength).toBeGreaterThan(0);
    stream.uncork();
    await expect.poll(() => received).toMatch(/select first.*select second/s);

    stream.destroy();
    expect(await replies).toMatchObject([{ status: "rejected" }, { status: "rejected" }]);
  });

  test("a server that hangs up is recognised by the error's message", async () => {
    const url = await listen((socket) => socket.once("data", () => socket.end()));
    const error = await PostgresConnection.open(url, systemClock).catch((error) => error);
    expect(error).toMatchObject({ message: expect.stringMatching(/^Connection terminated/) });
    expect(isServerDown(error)).toBe(true);
  });
});

describe("libsql", () => {
  function open(path = join(scratchDir(), "test.db")) {
    const database = new SqliteDatabase(path, systemClock);
    onTestFinished(() => database.close());
    return database;
  }

  test("an error's `code` is SQLite's, so that an outage is told from a faulty statement", async () => {
    const database = open();
    const run = (text: string) => database.transaction((sql) => sql.run(text));
    await run("create table t (x blob unique)");
    await run("insert into t values (1)");
    await expect(run("insert into t values (1)")).rejects.toMatchObject({ code: "SQLITE_CONSTRAINT_UNIQUE" });
    await database.read((sql) => sql.all("pragma max_page_count = 1"));
    await expect(run("insert into t values (zeroblob(100000))")).rejects.toThrow(OutageError);
  });

  test("an array binds to numbered parameters, even if its only value is a Buffer", async () => {
    const bytes = Buffer.from([0, 1, 255]);
    const rows = await open().read((sql) => sql.all("select hex($1) as one, length($1) as again", bytes));
    expect(rows).toEqual([{ one: "0001FF", again: 3 }]);
  });

  test("closing releases the file's lock while prepared statements are still in memory", async () => {
    const path = join(scratchDir(), "test.db");
    const first = new SqliteDatabase(path, systemClock);
    await first.transaction((sql) => sql.run("create table t (x integer)"));
    expect(() => open(path)).toThrow("Another pool or agent is using");
    await first.close();
    expect(await open(path).read((sql) => sql.all("select * from t"))).toEqual([]);
    await expect(first.read(async () => {})).rejects.toThrow("closed");
  });
});
