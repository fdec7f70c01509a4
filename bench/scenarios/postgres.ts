import { freshDatabase, POSTGRES_BIN, query, startPostgres } from "../../test/support/databases.js";
import type { Scenario } from "../bench.js";
import { atLeast, row } from "../report.js";
import { cpuTime } from "../usage.js";

interface Cost {
  /** Processor time by process id. */
  cpu: Map<number, number>;
  stored: number;
  logged: number;
}

export const postgres: Scenario = {
  about: "one pool process on PostgreSQL against SQLite, and the database's cost per job",
  async measure(bench) {
    if (!POSTGRES_BIN) return [row("Rate on PostgreSQL, which is not installed", Number.NaN, "")];
    const jobs = bench.size(10_000, 200);
    const server = await startPostgres();
    // The server is not a child of this process, and would outlive an interrupted benchmark.
    const stop = (): void => void server.stop();
    process.on("exit", stop);
    try {
      const got = await bench.medians(async () => {
        const sqlite = await bench.testbed("SQLite", async (testbed) => {
          await testbed.poolWithNode();
          return testbed.rate(jobs);
        });
        const { url, drop } = await freshDatabase(server.url);
        const figures = await bench.testbed("PostgreSQL", async (testbed) => {
          await testbed.poolWithNode({ settings: { DATABASE_URL: url } });
          await testbed.load(jobs / 5);
          const before = await costSoFar(url);
          const rate = await testbed.load(jobs);
          const after = await costSoFar(url);
          const cpu = [...after.cpu].reduce((sum, [pid, time]) => sum + time - (before.cpu.get(pid) ?? 0), 0);
          const perJob = (name: "stored" | "logged"): number => (after[name] - before[name]) / jobs;
          return { rate, cpu: cpu / jobs, stored: perJob("stored"), logged: perJob("logged") };
        });
        await drop();
        return { ...figures, share: figures.rate / sqlite };
      });
      return [
        row("Rate on PostgreSQL, one pool process", got.rate, "jobs/s"),
        row("… against SQLite", got.share, "×", atLeast(0.5)),
        row("… the database's processor time", got.cpu, "ms a job"),
        row("… the database's growth", got.stored, "bytes a job"),
        row("… its write-ahead log", got.logged, "bytes a job"),
      ];
    } finally {
      process.off("exit", stop);
      await server.stop();
    }
  },
};

async function costSoFar(url: string): Promise<Cost> {
  // Autovacuum workers are left out: one may end before its processor time is read.
  const [{ pids, stored, logged }] = await query(
    url,
    `select array_agg(pid) as pids, pg_database_size(current_database()) as stored, pg_current_wal_lsn() - '0/0' as logged
     from pg_stat_activity where pid <> pg_backend_pid() and backend_type <> 'autovacuum worker'`,
  );
  return {
    cpu: new Map(pids.map((pid: number) => [pid, cpuTime(pid)])),
    stored: Number(stored),
    logged: Number(logged),
  };
}
