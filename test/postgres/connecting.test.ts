import { execFileSync, spawn } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { silentLogger } from "../../src/base/logger.js";
import { PostgresDatabase } from "../../src/store/drivers/postgres-database.js";
import { POSTGRES_BIN, query, startPostgres } from "../support/databases.js";
import { freePort, Program, Programs } from "../support/processes.js";

const PGBOUNCER = "/usr/sbin/pgbouncer";

/** Connects, and returns whether the connection is encrypted. */
async function usesTls(url: string) {
  const database = await PostgresDatabase.open(url, systemClock, silentLogger);
  const rows = database.read((sql) => sql.all("select ssl from pg_stat_ssl where pid = pg_backend_pid()"));
  return (await rows.finally(() => database.close()))[0].ssl;
}

describe.skipIf(!POSTGRES_BIN)("connecting to PostgreSQL", () => {
  const programs = new Programs();
  let server: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    server = await startPostgres({ fsync: "off" });
  });
  afterAll(() => Promise.all([server.stop(), programs.close()]));

  test("sslmode means what it does to psql", async () => {
    const withMode = (mode) => usesTls(`${server.url}?sslmode=${mode}`);
    expect(await withMode("prefer")).toBe(false);
    await expect(withMode("require")).rejects.toThrow("does not support SSL");

    const [{ data_directory: cwd }] = await query(server.url, "show data_directory");
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=elsewhere";
    execFileSync("openssl", `${request} -keyout server.key -out server.crt`.split(" "), { cwd, stdio: "ignore" });
    execFileSync("chown", ["--reference=.", "server.key"], { cwd });
    await query(server.url, "alter system set ssl = on");
    await server.restart();

    const root = `&sslrootcert=${join(cwd, "server.crt")}`;
    for (const mode of ["prefer", "require", `verify-ca${root}`]) expect(await withMode(mode), mode).toBe(true);
    expect(await withMode("disable")).toBe(false);
    await expect(withMode("verify-full")).rejects.toThrow("self-signed");
    await expect(withMode(`verify-full${root}`)).rejects.toThrow("does not match");
  });

  test.skipIf(!existsSync(PGBOUNCER))("PgBouncer works in session mode, and is named in transaction mode", async () => {
    const port = await freePort();
    const target = `host=127.0.0.1 port=${new URL(server.url).port} dbname=postgres user=postgres`;
    const file = join(programs.dir(), "pgbouncer.ini");
    const databases = ["session", "transaction"].map((mode) => `${mode} = ${target} pool_mode=${mode}`);
    const settings = ["listen_addr = 127.0.0.1", `listen_port = ${port}`, "auth_type = any", "unix_socket_dir ="];
    writeFileSync(file, ["[databases]", ...databases, "[pgbouncer]", ...settings].join("\n"));
    // It refuses to run as root.
    const bouncer = new Program(spawn(PGBOUNCER, [...(process.getuid?.() === 0 ? ["-u", "nobody"] : []), file]));
    try {
      await bouncer.line("process up");
      await usesTls(`postgres://postgres@127.0.0.1:${port}/session`);
      await expect(usesTls(`postgres://postgres@127.0.0.1:${port}/transaction`)).rejects.toThrow(/PgBouncer.*session/);
    } finally {
      await bouncer.end("SIGKILL");
    }
  });
});
