import { randomBytes } from "node:crypto";
import { toSeconds } from "../../src/base/clock.js";
import { unwrap } from "../../src/contextvm/envelope.js";
import { EPHEMERAL_GIFT_WRAP, MESSAGE } from "../../src/contextvm/messages.js";
import { type NostrEvent, tagValue } from "../../src/nostr/event.js";
import { Identity } from "../../src/nostr/identity.js";
import type { Bench, Scenario } from "../bench.js";
import { LARGE } from "../compare-ways.js";
import { atLeast, type Row, row } from "../report.js";
import { type SignedRequest, uniqueText } from "../requests.js";
import { IN_FLIGHT, type Testbed } from "../testbed.js";

/** Enough customers that none comes near the pool's rate limit per customer. */
const CUSTOMERS = 200;

/** Starts a server with the echo tool, and returns its public key. */
type StartServer = (testbed: Testbed) => Promise<string>;

const startPool: StartServer = async (testbed) => {
  const pool = await testbed.pool();
  await testbed.programs.node(pool.address, "bench/programs/tool-node.js");
  return pool.pubkey;
};

const startSdk: StartServer = async ({ programs, relay }) =>
  (await programs.spawn("bench/programs/contextvm-server.js", [relay.url]).line("Serving as")).slice(-64);

export const contextvm = compareCalls(
  "ContextVM calls a second, in clear and wrapped, against @contextvm/sdk's own server",
  0,
);
export const largeCalls = compareCalls("the same with 30 KB inputs", LARGE);

function compareCalls(about: string, size: number): Scenario {
  const input = size ? ", 30 KB" : "";
  const measure = async (bench: Bench): Promise<Row[]> => {
    const calls = (full: number, quick: number): number => bench.size(size ? full / 10 : full, quick);
    const customers = Array.from({ length: CUSTOMERS }, () => new Identity(randomBytes(32)));
    const rate = (label: string, start: StartServer, kind: number, total: number): Promise<number> =>
      bench.testbed(label, async (testbed) => {
        const server = await start(testbed);
        await testbed.relay.subscribed(kind);
        const load = async (count: number): Promise<number> => {
          const requests = Array.from({ length: count }, (_, index) =>
            signCall(customers[index % CUSTOMERS] as Identity, server, kind, size),
          );
          const elapsed = await testbed.relay.serve(requests, IN_FLIGHT);
          if (kind !== MESSAGE) checkWraps(testbed.relay.wraps.splice(0), requests, customers);
          return (1000 * count) / elapsed;
        };
        await load(Math.ceil(total / 5));
        return load(total);
      });

    const got = await bench.medians(async () => {
      const clear = await rate("in clear", startPool, MESSAGE, calls(10_000, 100));
      const peer = await rate("@contextvm/sdk in clear", startSdk, MESSAGE, calls(1500, 20));
      const wrapped = await rate("wrapped", startPool, EPHEMERAL_GIFT_WRAP, calls(2000, 20));
      const peerWrapped = await rate("@contextvm/sdk wrapped", startSdk, EPHEMERAL_GIFT_WRAP, calls(300, 10));
      return { clear, peer, lead: clear / peer, wrapped, peerWrapped, wrappedLead: wrapped / peerWrapped };
    });
    return [
      row(`@contextvm/sdk, in clear${input}`, got.peer, "calls/s"),
      row(`ContextVM rate, in clear${input}`, got.clear, "calls/s"),
      row("… against @contextvm/sdk", got.lead, "×", size ? undefined : atLeast(6)),
      row(`@contextvm/sdk, wrapped${input}`, got.peerWrapped, "calls/s"),
      row(`ContextVM rate, wrapped${input}`, got.wrapped, "calls/s"),
      row("… against @contextvm/sdk", got.wrappedLead, "×"),
    ];
  };
  return { about, measure };
}

function signCall(customer: Identity, server: string, kind: number, size: number): SignedRequest {
  const input = uniqueText(size);
  const params = { name: "echo", arguments: { text: input } };
  const content = JSON.stringify({ jsonrpc: "2.0", id: input.slice(0, 36), method: "tools/call", params });
  const common = { created_at: toSeconds(Date.now()), tags: [["p", server]] };
  const call = customer.sign({ ...common, kind: MESSAGE, content });
  if (kind === MESSAGE) return { id: call.id, input, kind, json: JSON.stringify(call) };
  const sender = new Identity(randomBytes(32));
  const wrap = sender.sign({ ...common, kind, content: sender.encrypt(server, JSON.stringify(call), "nip44") });
  return { id: call.id, input, kind, json: JSON.stringify(wrap) };
}

function checkWraps(wraps: NostrEvent[], requests: SignedRequest[], customers: Identity[]): void {
  const results = new Map(
    wraps.map((wrap) => {
      const customer = customers.find(({ pubkey }) => pubkey === tagValue(wrap.tags, "p"));
      const { tags = [], content = "{}" } = (customer && unwrap(wrap, customer)) ?? {};
      return [tagValue(tags, "e"), JSON.parse(content).result?.content[0].text];
    }),
  );
  if (requests.some(({ id, input }) => results.get(id) !== input))
    throw new Error("A wrapped call got a wrong result.");
}
