import { execFile, execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { freePort } from "./processes.js";

const DEBIAN = "/usr/lib/postgresql";

/** The folder of PostgreSQL's server programs, if they are installed. Debian keeps them off the PATH. */
export const POSTGRES_BIN = [
  ...(process.env.PATH ?? "").split(delimiter),
  ...(existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : []),
].find((folder) => existsSync(join(folder, "initdb")));

/** Runs one statement on a connection of its own. */
export async function query(url: string, text: string) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

/** Creates an empty database on a server, by default the one at TEST_DATABASE_URL. */
export async function freshDatabase(server = process.env.TEST_DATABASE_URL, options = "") {
  if (!server) throw new Error("TEST_DATABASE_URL is not set.");
  const name = `test_${randomBytes(8).toString("hex")}`;
  await query(server, `create database ${name} ${options}`);
  const url = Object.assign(new URL(server), { pathname: name }).href;
  return { url, drop: async () => void (await query(server, `drop database ${name} with (force)`)) };
}

/**
 * Starts a throw-away server on loopback, with its data in a temporary folder. `settings` are as in postgresql.conf.
 */
export async function startPostgres(settings: Record<string, string> = {}) {
  const bin = POSTGRES_BIN;
  if (!bin) throw new Error("PostgreSQL's server is not installed. On Debian: apt-get install postgresql.");
  const dir = mkdtempSync(join(tmpdir(), "openagents-postgres-"));
  // The server refuses to run as root.
  const idOf = (flag: string) => Number(execFileSync("id", [flag, "nobody"]));
  const user = process.getuid?.() === 0 ? { uid: idOf("-u"), gid: idOf("-g") } : undefined;
  if (user) chownSync(dir, user.uid, user.gid);
  const run = async (program: string, ...args: string[]) =>
    void (await promisify(execFile)(join(bin, program), ["-D", "data", ...args], { cwd: dir, ...user }));

  const port = await freePort();
  const all = { listen_addresses: "127.0.0.1", port, unix_socket_directories: "", ...settings };
  const options = Object.entries(all).map(([name, value]) => `-c ${name}='${value}'`);
  const start = () => run("pg_ctl", "start", "--log=log", "-o", options.join(" "));
  /** Stops the server as a crash would: with no checkpoint, and without closing its connections cleanly. */
  const crash = () => run("pg_ctl", "stop", "--mode=immediate");
  await run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync");
  await start();
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    crash,
    /** Starts it again after `crash`, on the same port and data. */
    start,
    restart: () => crash().then(start),
    /** Stops it for good, and deletes its data. */
    async stop() {
      if (existsSync(join(dir, "data", "postmaster.pid"))) await crash();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
