import { randomBytes, randomInt, randomUUID } from "node:crypto";
import { on, once } from "node:events";
import { setTimeout } from "node:timers/promises";
import WebSocket from "ws";
import { MINUTE, toSeconds } from "../../src/base/clock.js";
import type { NostrEvent } from "../../src/nostr/event.js";
import { Identity } from "../../src/nostr/identity.js";
import { fastestSchnorr } from "../../src/nostr/native-schnorr.js";
import { startRelay } from "../../src/relay-server/server.js";
import { median, type Scenario } from "../bench.js";
import { atMost, row, under } from "../report.js";
import { cpuTime, memory } from "../usage.js";

const PAGE = 200;
const WORDS_PER_NOTE = 30;
const VOCABULARY = 20_000;
/** How many seconds the notes are spread over. It is under a day, so that none expires during the measurement. */
const SPAN = 23 * 3600;
/** Notes are dated to the minute, since the built-in relay's time for a query grows with the distinct dates. */
const STEP = 60;
const PAUSE = 20;

const schnorr = await fastestSchnorr();
const people = Array.from({ length: 1000 }, () => new Identity(randomBytes(32), schnorr));

function sign(kind: number, tags: string[][], content = "", created_at = toSeconds(Date.now())): NostrEvent {
  const author = people[randomInt(people.length)] as Identity;
  return author.sign({ kind, tags, content, created_at });
}

/** Puts a day's notes on the relay, oldest first, with a reaction for every second one. */
async function post(socket: WebSocket, notes: number): Promise<void> {
  const now = toSeconds(Date.now());
  for (let index = 0; index < notes; index++) {
    const time = now - STEP * Math.ceil((SPAN / STEP) * (1 - index / notes));
    const words = Array.from({ length: WORDS_PER_NOTE }, () => `w${randomInt(VOCABULARY)}`);
    const note = sign(1, [], `${words.join(" ")} ${randomInt(2) ? "common" : ""}`, time);
    if (index % 2 === 0) socket.send(JSON.stringify(["EVENT", sign(7, [["e", note.id]], "+", time)]));
    await new Promise((sent) => socket.send(JSON.stringify(["EVENT", note]), sent));
    // Yield now and then, since the relay runs in this process.
    if (index % 500 === 0) await setTimeout(0);
  }
}

/** Sends requests one at a time, and returns the milliseconds that each took. */
async function roundTrips(socket: WebSocket, count: number, tags: string[][], expected: number): Promise<number[]> {
  const times: number[] = [];
  for (let index = 0; index < count; index++) {
    const request = sign(5300, [...tags, ["param", "max_results", `${PAGE}`], ["nonce", randomUUID()]]);
    await setTimeout(PAUSE);
    const start = performance.now();
    socket.send(JSON.stringify(["EVENT", request]));
    const { content } = await next<NostrEvent>(socket, "EVENT");
    times.push(performance.now() - start);
    if (JSON.parse(content).length !== expected) throw new Error(`The feed did not give ${expected} notes.`);
  }
  return times;
}

async function next<Value>(socket: WebSocket, wanted: string): Promise<Value> {
  for await (const [data] of on(socket, "message", { signal: AbortSignal.timeout(60_000) })) {
    const [type, , value] = JSON.parse(String(data));
    if (type === wanted) return value;
  }
  throw new Error("The relay has hung up.");
}

export const feed: Scenario = {
  about: "the round trip of a feed request, with a day of notes in the index",
  async measure(bench) {
    const notes = bench.size(100_000, 1000);
    const relay = await startRelay({ verify: () => true, limits: { storedBytes: 2 ** 30 } });
    const socket = new WebSocket(relay.url);
    try {
      await once(socket, "open");
      await post(socket, notes);
      socket.send(JSON.stringify(["REQ", "results", { kinds: [6300] }]));
      await next(socket, "EOSE");

      const got = await bench.medians(() =>
        bench.testbed(`${notes} notes`, async ({ programs }) => {
          const pool = await programs.pool({ NOSTR_RELAYS: relay.url });
          const started = performance.now();
          const node = programs.spawn("bench/programs/feed-node.js", [], pool.address);
          const filled = await node.line("The feed has read", 0, 10 * MINUTE);
          const fill = (performance.now() - started) / 1000;
          if (JSON.parse(filled).notes !== notes) throw new Error(`The index does not hold ${notes} notes: ${filled}`);
          const toUs = ["p", pool.pubkey];
          const count = bench.size(100, 5);
          const pids = [node, pool].map(({ child }) => child.pid as number);
          const used = (): number => pids.reduce((sum, pid) => sum + cpuTime(pid), 0);
          await roundTrips(socket, Math.ceil(count / 5), [toUs], PAGE);
          const before = used();
          const all = median(await roundTrips(socket, count, [toUs], PAGE));
          const cpu = (used() - before) / count;
          const topic = median(await roundTrips(socket, count, [toUs, ["i", "common"]], PAGE));
          const unknown = median(await roundTrips(socket, Math.ceil(count / 5), [toUs, ["i", "unknown"]], 0));
          return { all, cpu, topic, unknown, fill, memory: memory(node.child.pid as number).now };
        }),
      );
      return [
        row(`Feed of ${PAGE} from ${notes.toLocaleString("en-US")} notes, round trip`, got.all, "ms", under(50)),
        row("… of which processor time in the node and the pool", got.cpu, "ms"),
        row("… for a topic that half of them have", got.topic, "ms", under(50)),
        row("… for a topic that none has", got.unknown, "ms", under(50)),
        row("… reading the notes from the relay", got.fill, "s"),
        row("… the node's memory", got.memory, "MB", atMost(154)),
      ];
    } finally {
      socket.terminate();
      await relay.close();
    }
  },
};
