import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { NostrEvent } from "nostr-tools";
import { describe, expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { defineRunner } from "../../src/index.js";
import { type StartPoolOptions, startPool } from "../../src/pool/index.js";
import { startRelay } from "../../src/relay-server/server.js";
import { gate, NO_POSTGRES, usePostgres } from "../store/rig.js";
import { Customer } from "../support/customer.js";
import { POSTGRES_BIN, query, startPostgres } from "../support/databases.js";
import { freePort, Programs } from "../support/processes.js";
import { makeNode, recordingLog, scratchDir } from "../support/rig.js";
import { startProxy } from "./proxy.js";

/** A relay, a customer, and the means to add processes and nodes to one pool. */
async function startCluster(url: string) {
  const relay = await startRelay();
  onTestFinished(() => relay.close());
  const customer = await Customer.connect(relay.url);
  const shared = { NOSTR_RELAYS: relay.url, DATABASE_URL: url, POOL_NOSTR_SECRET_KEY: randomBytes(32).toString("hex") };
  const runs: string[] = [];
  const aborted: string[] = [];

  async function addPool(env = {}, limits: StartPoolOptions["limits"] = {}) {
    const { log, lines } = recordingLog();
    const own = { ...shared, DATA_DIR: scratchDir(), POOL_GRPC_BINDING_PORT: "0", ...env };
    const pool = await startPool({ log, limits, env: own });
    onTestFinished(() => pool.close());
    return { port: pool.port, lines };
  }

  /** Its runner answers once `until` has resolved. */
  async function addNode(pools: { port: number }[], { name = "echo", until = Promise.resolve(), env = {} } = {}) {
    const runner = defineRunner({
      name,
      concurrency: 64,
      async run(ctx) {
        runs.push(ctx.getJob().id);
        ctx.signal.addEventListener("abort", () => aborted.push(ctx.getJob().id));
        await until;
        return name;
      },
    });
    const POOL_ADDRESS = pools.map(({ port }) => `127.0.0.1:${port}`).join();
    await makeNode(runner).start({ env: { DATA_DIR: scratchDir(), POOL_ADDRESS, ...env }, log: recordingLog().log });
  }

  const send = (count: number) =>
    Promise.all(Array.from({ length: count }, () => customer.publish(customer.request("echo"))));

  /** Waits until nothing is left to do or to send, so that a second answer would have come. */
  async function expectAnsweredOnce(requests: NostrEvent[]) {
    for (const request of requests) await customer.outcome(request);
    await expect.poll(() => query(url, "select 1 from open_jobs union all select 1 from outbox")).toEqual([]);
    // The relay's OK comes after all that it had for the customer.
    await customer.publish(customer.sign(1, []));
    const kinds = requests.map((request) => [
      ...new Map(customer.outcomes(request).map((e) => [e.id, e.kind])).values(),
    ]);
    expect(kinds).toEqual(requests.map(() => [6003]));
    expect(runs.toSorted()).toEqual(requests.map(({ id }) => id).sort());
  }

  return { customer, shared, runs, aborted, addPool, addNode, send, expectAnsweredOnce };
}

const saidOfDatabase = (lines: string[]) =>
  lines.flatMap((line) => line.match(/database is (unavailable|back)/)?.[1] ?? []);

describe.skipIf(NO_POSTGRES)("several processes on one database", () => {
  const fresh = usePostgres();

  test("each request is stored, run and answered once, and another key cannot join", async () => {
    const url = await fresh();
    const { addPool, addNode, send, expectAnsweredOnce } = await startCluster(url);
    const pools = await Promise.all([addPool(), addPool(), addPool()]);
    await Promise.all(pools.slice(1).map((pool) => addNode([pool])));
    await expectAnsweredOnce(await send(40));
    expect(await query(url, "select count(*)::int from jobs")).toEqual([{ count: 40 }]);
    expect(pools.flatMap(({ lines }) => lines).filter((line) => JSON.parse(line).level >= 50)).toEqual([]);
    await expect(addPool({ POOL_NOSTR_SECRET_KEY: "11".repeat(32) })).rejects.toThrow("belongs to the pool");
  });

  test("a cancellation that one process hears stops the job on another's node", async () => {
    const { customer, shared, aborted, addPool, addNode, send } = await startCluster(await fresh());
    const elsewhere = await startRelay();
    onTestFinished(() => elsewhere.close());
    await addPool();
    await addNode([await addPool({ NOSTR_RELAYS: elsewhere.url })], { until: gate().opened });
    const [request] = (await send(1)) as [NostrEvent];
    await expect
      .poll(() => query(shared.DATABASE_URL, "select 1 from open_jobs where record like '%claimed%'"))
      .toHaveLength(1);
    await customer.publish(customer.sign(5, [["e", request.id]]));
    await expect.poll(() => aborted).toEqual([request.id]);
    expect(JSON.stringify(await customer.outcome(request))).toContain("cancelled");
  });

  test("a customer's rate is counted over all processes", async () => {
    const url = await fresh();
    const { customer, runs, addPool, addNode } = await startCluster(url);
    const elsewhere = await startRelay();
    onTestFinished(() => elsewhere.close());
    const there = await Customer.connect(elsewhere.url);
    const limits = { requestsPerCustomerMinute: 3 };
    await addNode([await addPool({}, limits)]);
    await addPool({ NOSTR_RELAYS: elsewhere.url }, limits);
    for (const via of [customer, there, customer, there, customer, there, customer, there]) {
      await via.publish(customer.request("echo"));
    }
    await expect.poll(() => query(url, "select 1 from outcomes")).toHaveLength(8);
    // The requests may fall on both sides of a full minute.
    const [{ allowed, counted }] = await query(
      url,
      "select sum(least(count, 3))::int as allowed, sum(count)::int as counted from rates",
    );
    expect({ counted, runs: runs.length }).toEqual({ counted: 8, runs: allowed });
  });

  test("a node's announcement has the runners that it brought to each process", async () => {
    const { shared, addPool, addNode } = await startCluster(await fresh());
    const env = { NODE_TOKEN: "22".repeat(32) };
    await Promise.all(["one", "two"].map(async (name) => addNode([await addPool()], { name, env })));
    const announced = async () => {
      const socket = new WebSocket(shared.NOSTR_RELAYS);
      await once(socket, "open");
      socket.send(JSON.stringify(["REQ", "all", { kinds: [31990] }]));
      const [data] = await once(socket, "message");
      const [, , event] = JSON.parse(String(data));
      socket.terminate();
      return JSON.parse(event.content)
        .actions.map(({ meta }: { meta: { name: string } }) => meta.name)
        .sort();
    };
    await expect.poll(announced).toEqual(["one", "two"]);
  });

  test("when its process is killed, a node moves to another with its running jobs", async () => {
    const { shared, runs, addPool, addNode, send, expectAnsweredOnce } = await startCluster(await fresh());
    const programs = new Programs();
    onTestFinished(() => programs.close());
    const doomed = await programs.pool(shared);
    const port = await freePort();
    const finish = gate();
    await addNode([doomed, { port }], { until: finish.opened });
    const running = await send(5);
    const claimed = "select 1 from open_jobs where record like '%claimed%' and not exists (select from outbox)";
    await expect.poll(() => query(shared.DATABASE_URL, claimed)).toHaveLength(5);
    await addPool({ POOL_GRPC_BINDING_PORT: String(port) });
    await doomed.end("SIGKILL");
    const later = await send(5);
    await expect.poll(() => runs).toHaveLength(10);
    finish.open();
    await expectAnsweredOnce([...running, ...later]);
  });

  test("a process whose connections go half-open says so, and its jobs are answered once", async () => {
    const url = await fresh();
    const { runs, addPool, addNode, send, expectAnsweredOnce } = await startCluster(url);
    const proxy = await startProxy(url);
    const [cutOff] = await Promise.all([addPool({ DATABASE_URL: proxy.url }), addPool()]);
    const finish = gate();
    await addNode([cutOff], { until: finish.opened });
    const running = await send(5);
    await expect.poll(() => runs).toHaveLength(5);
    proxy.freeze();
    finish.open();
    await expectAnsweredOnce([...running, ...(await send(5))]);
    await expect.poll(() => saidOfDatabase(cutOff.lines).slice(0, 2)).toEqual(["unavailable", "back"]);
  });
});

test.skipIf(!POSTGRES_BIN)(
  "when PostgreSQL crashes the processes say so once, and then answer every job once",
  async () => {
    const server = await startPostgres();
    onTestFinished(server.stop);
    const { runs, addPool, addNode, send, expectAnsweredOnce } = await startCluster(server.url);
    const pools = await Promise.all([addPool(), addPool()]);
    const finish = gate();
    await Promise.all(pools.map((pool) => addNode([pool], { until: finish.opened })));
    const running = await send(10);
    await expect.poll(() => runs).toHaveLength(10);
    await server.crash();
    finish.open();
    const later = await send(10);
    const said = () => pools.map(({ lines }) => saidOfDatabase(lines));
    await expect.poll(said).toEqual(pools.map(() => ["unavailable"]));
    await server.start();
    await expectAnsweredOnce([...running, ...later]);
    await expect.poll(said).toEqual(pools.map(() => ["unavailable", "back"]));
  },
);
