import { join } from "node:path";
import type { NostrEvent } from "nostr-tools";
import { expect, onTestFinished } from "vitest";
import { defineRunner, type JobContext, NodeConfig, OpenAgentsNode } from "../../src/index.js";
import { NodeWorker } from "../../src/node/worker/node-worker.js";
import { Identity } from "../../src/nostr/identity.js";
import { verifyEvent } from "../../src/nostr/schnorr.js";
import { openAccess } from "../../src/pool/allow-list/access.js";
import { openPool, type Pool, type PoolOptions } from "../../src/pool/pool.js";
import type { Dial } from "../../src/relay-client/socket.js";
import { SqliteDatabase } from "../../src/store/drivers/sqlite-database.js";
import { connectInMemory, connectorInMemory } from "../../src/testing/in-memory.js";
import { Author, statusOf } from "../support/customer.js";
import { FakeClock } from "../support/fake-clock.js";
import { FaultyRelay } from "../support/faulty-relay.js";
import { recordingLog, scratchDir } from "../support/rig.js";

export interface MarketOptions extends Partial<PoolOptions> {
  /** How many relays the pool has. */
  relays?: number;
  /** What the one runner, "echo", does. By default it joins its inputs and puts them in brackets. */
  run?: (ctx: JobContext) => unknown;
  kind?: number;
  id?: string;
  concurrency?: number;
}

const echo = (ctx: JobContext) => `[${ctx.getJobInputs().map(({ data }) => data)}]`;

export const text = (data: string) => ["i", data, "text"];

/**
 * Starts a real pool and node, joined in memory, with faulty relays and one fake clock. They stop when the test ends.
 */
export async function openMarket({
  relays: count = 1,
  run = echo,
  kind,
  id,
  concurrency = 8,
  ...options
}: MarketOptions = {}) {
  const clock = new FakeClock();
  const dataDir = scratchDir();
  const { log, lines } = recordingLog();
  const identity = new Identity(new Uint8Array(32).fill(7));
  const all = new Map<string, FaultyRelay>();
  /** A relay that the pool knows of only if a customer names it. */
  const addRelay = () => {
    const relay = new FaultyRelay({ clock, verify: () => true });
    relay.url = `ws://relay-${all.size}.invalid`;
    all.set(relay.url, relay);
    return relay;
  };
  const relays = Array.from({ length: count }, addRelay) as [FaultyRelay, FaultyRelay, ...FaultyRelay[]];
  const dial: Dial = (url, listener) => (all.get(url) as FaultyRelay).dial(url, listener);

  /** The ids of the jobs that were run, once for each run. */
  const runs: string[] = [];
  const runner = defineRunner({
    name: "echo",
    meta: { kind, id },
    concurrency,
    run(ctx) {
      runs.push(ctx.getJob().id);
      return run(ctx);
    },
  });

  /** Advances the clock until the work has finished. */
  async function finish<T>(work: Promise<T>) {
    let done = false;
    const result = work.finally(() => (done = true));
    while (!done) await clock.advance(10);
    return result;
  }

  let running: { pool: Pool; worker: NodeWorker } | undefined;
  async function start() {
    const pool = await finish(
      openPool({
        database: new SqliteDatabase(join(dataDir, "pool.db"), clock),
        identity,
        urls: relays.map(({ url }) => url),
        dial,
        dialStranger: dial,
        access: openAccess,
        clock,
        log,
        verify: (event) => verifyEvent(event),
        ...options,
      }),
    );
    running = { pool, worker: startNode(pool, "a".repeat(64)) };
    await clock.advance(100);
    return pool;
  }
  function startNode(pool: Pool, key: string) {
    const profile = { name: "Test", description: "For tests", picture: "" };
    return new NodeWorker({
      log: recordingLog().log,
      joined() {},
      dropped() {},
      node: new OpenAgentsNode(new NodeConfig({ meta: { ...profile, version: "1" } })),
      profile,
      runners: [runner],
      connect: connectInMemory(pool, key),
      clock,
      services: { connector: connectorInMemory(pool.connector, key) },
    });
  }
  async function stop() {
    const stopping = running;
    running = undefined;
    if (stopping) await finish(stopping.worker.stop(AbortSignal.abort()).then(() => stopping.pool.close()));
  }
  onTestFinished(async () => {
    await stop();
    expect(lines.filter((line) => line.includes("in the background failed"))).toEqual([]);
  });
  const pool = await start();

  const answers = (request: NostrEvent, on = relays[0]) =>
    on.stored({ authors: [identity.pubkey], "#e": [request.id] });
  /** The results and errors that a request has had so far. */
  const outcomes = (request: NostrEvent, on = relays[0]) =>
    answers(request, on).filter((event) => event.kind !== 7000 || statusOf(event) === "error");
  /** The contents of those results and errors. */
  const told = (request: NostrEvent, on = relays[0]) => outcomes(request, on).map(({ content }) => content);
  /** Publishes on the first relay, and gives the pool a moment. */
  async function send<T extends NostrEvent>(event: T, ...more: NostrEvent[]) {
    relays[0].add(event, ...more);
    await clock.advance(100);
    return event;
  }
  const author = () => new Author(clock);
  const expiresIn = (seconds: number) => ["expiration", String(Math.floor(clock.now() / 1000) + seconds)];
  const parts = { clock, dataDir, lines, runs, relays, relay: relays[0], provider: pool.pubkey, customer: author() };
  /** Stops the node alone. */
  const leave = () => finish(running?.worker.stop(AbortSignal.abort()) ?? Promise.resolve());
  /** Starts one more node process, and returns a function that stops it. */
  async function joinNode(key = "a".repeat(64)) {
    const worker = startNode(pool, key);
    const stopNode = () => finish(worker.stop(AbortSignal.abort()));
    onTestFinished(stopNode);
    await clock.advance(100);
    return stopNode;
  }
  return { ...parts, finish, joinNode, leave, addRelay, author, expiresIn, send, answers, outcomes, told, start, stop };
}

/** A run that lasts until its job is aborted. */
export function untilAborted(ctx: JobContext) {
  return new Promise((resolve) => ctx.signal.addEventListener("abort", () => resolve("too late")));
}
