import { join } from "node:path";
import Libsql from "libsql";
import { type Bench, median, type Scenario } from "../bench.js";
import { row } from "../report.js";
import { finishedJobs } from "./finished.js";

const FEW = 1000;

/** What the pages ask for, and a text that each answer must have. A search that finds nothing looks at every job. */
function requestsFor(id: string): Record<string, [path: string, expected: string]> {
  return {
    "The status": ["status", '"openJobs":0'],
    "The charts": ["series?step=60&points=60", '"received"'],
    "The nodes": ["nodes", '"echo"'],
    "The relays": ["relays", '"outbox":0'],
    "The forms": ["forms", '"echo"'],
    "The latest jobs": ["jobs", '"next"'],
    "One job": [`jobs/${id}`, id],
    "A search by id": [`jobs?id=${id.slice(0, 8)}`, id],
    "A search by customer": [`jobs?customer=${"0".repeat(64)}`, '"jobs":[]'],
    "A search by runner": ["jobs?runner=absent", '"jobs":[]'],
    "The failed jobs": ["jobs?state=error", '"jobs":[]'],
    "The open jobs": ["jobs?state=open", '"jobs":[]'],
    "The earnings": ["earnings", '"echo"'],
    "The debts": ["payments?state=owed", '"payments":[]'],
  };
}

export const dashboard: Scenario = {
  about: "each request of the dashboard's pages with a million finished jobs, a tenth of them paid",
  async measure(bench) {
    const count = bench.size(1_000_000, 5000);
    const [few, many] = [await requestTimes(bench, FEW), await requestTimes(bench, count)];
    return Object.entries(many).flatMap(([name, time]) => [
      row(`${name}, with ${count.toLocaleString("en-US")} jobs`, time, "ms"),
      row(`… against that with ${FEW.toLocaleString("en-US")}`, time / (few[name] as number), "×"),
    ]);
  },
};

/** Returns each request's median milliseconds on an idle pool. */
async function requestTimes(bench: Bench, jobs: number): Promise<Record<string, number>> {
  const dataDir = await finishedJobs(bench, jobs);
  addPayments(join(dataDir, "pool.db"));
  return bench.medians(() =>
    bench.testbed(`${jobs} jobs`, async (testbed) => {
      const pool = await testbed.poolWithNode({ settings: { DATA_DIR: dataDir, POOL_HTTP_PORT: "0" } });
      const [, base, token] = /(http:\S+)#token=(\w+)/.exec(await pool.line("#token=")) ?? [];
      const get = async (path: string): Promise<string> =>
        (await fetch(`${base}api/${path}`, { headers: { authorization: `Bearer ${token}` } })).text();
      const oldest: string = JSON.parse(await get("jobs?before=2")).jobs[0].id;
      const figures: Record<string, number> = {};
      for (const [name, [path, expected]] of Object.entries(requestsFor(oldest))) {
        const times: number[] = [];
        while (times.length < bench.size(7, 1)) {
          const start = performance.now();
          const text = await get(path);
          times.push(performance.now() - start);
          if (!text.includes(expected)) throw new Error(`${path} got a wrong answer: ${text.slice(0, 200)}`);
        }
        figures[name] = median(times);
      }
      return figures;
    }),
  );
}

/** Gives every tenth job an earned payment, over the last week. */
function addPayments(path: string): void {
  const database = new Libsql(path);
  database.exec(`
    pragma cache_size = -200000;
    insert into payments (hash, job, wallet, state, msats, time, runner, record)
    select id, id, 'wallet', 'earned', 1000, ${Date.now()} - ((select max(seq) from jobs) - seq) * 600, '"echo"', request
    from jobs where seq % 10 = 0`);
  database.close();
}
