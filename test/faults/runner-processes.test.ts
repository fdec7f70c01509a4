import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout } from "node:timers/promises";
import type { NostrEvent } from "nostr-tools";
import { expect, onTestFinished, test } from "vitest";
import { startRelay } from "../../src/relay-server/server.js";
import { Customer } from "../support/customer.js";
import { Programs } from "../support/processes.js";

const NODE = "test/faults/careless-node.ts";
const SLOW = { timeout: 100_000, interval: 100 };
/** 1 Mbit/s. */
const BYTES_PER_MILLISECOND = 125;

/** Starts a loopback proxy that is slow in both directions, and returns its port. */
async function slowLinkTo(port: number) {
  async function carry(from: Socket, to: Socket) {
    for await (const chunk of from) {
      await setTimeout(chunk.length / BYTES_PER_MILLISECOND);
      to.write(chunk);
    }
  }
  const server = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    const end = () => [near, far].map((socket) => socket.destroy());
    Promise.race([carry(near, far), carry(far, near)]).then(end, end);
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  return String((server.address() as AddressInfo).port);
}

async function start(link: "direct" | "slow" | "embedded" = "direct") {
  const programs = new Programs();
  const relay = await startRelay();
  onTestFinished(() => programs.close().then(relay.close));
  const pool = link === "embedded" ? undefined : await programs.pool({ NOSTR_RELAYS: relay.url });
  const address = pool?.address ?? { POOL_ADDRESS: "embedded", NOSTR_RELAYS: relay.url };
  const slow = pool && link === "slow" && { POOL_PORT: await slowLinkTo(pool.port) };
  const node = await programs.node({ ...address, ...slow, NODE_STUCK_SECONDS: "45" }, NODE);
  const customer = await Customer.connect(relay.url);

  /** Sends a request, and returns its outcome and how often it ran. */
  async function ask(runner: string, input = "") {
    const request = await customer.publish(customer.request(runner, [["i", input, "text"]]));
    await expect.poll(() => customer.outcomes(request).length, SLOW).toBeGreaterThan(0);
    const { content } = customer.outcomes(request)[0] as NostrEvent;
    return { content, runs: node.lines.filter((line) => line === `run ${request.id}`).length };
  }
  return { pool, node, customer, ask };
}

async function getStuck({ ask, node }) {
  const outcome = await ask("stuck");
  const { signal } = await Promise.race([node.exited, setTimeout(40_000, {}, { ref: false })]);
  return { ...outcome, signal, saidWhy: node.lines.join().includes("NODE_STUCK_SECONDS") };
}

// These cases spend their time waiting, so they share one test and wait together.
test("a blocked loop or a slow link costs no second run, and a stuck node ends", { timeout: 150_000 }, async () => {
  const five = <Item>(make: () => Item) => Array.from({ length: 5 }, make);
  const [blocked, embedded, stuck, stuckEmbedded, [results, inputs]] = await Promise.all([
    start().then(async ({ ask }) => [await ask("block", "13"), await ask("block", "13")]),
    start("embedded").then(({ ask }) => ask("block", "13")),
    start().then(getStuck),
    start("embedded").then(getStuck),
    start("slow").then(({ ask }) =>
      Promise.all([
        Promise.all(five(() => ask("large", "700000"))),
        Promise.all(five(() => ask("length", "x".repeat(400_000)))),
      ]),
    ),
  ]);
  expect.soft([...blocked, embedded]).toEqual([1, 2, 3].map(() => ({ content: "done", runs: 1 })));
  const ended = { content: "The job took longer than 1 s.", runs: 1, signal: "SIGKILL", saidWhy: true };
  expect.soft([stuck, stuckEmbedded]).toEqual([ended, ended]);
  expect.soft(results).toEqual(five(() => ({ content: expect.stringMatching(/^(x+$|http)/), runs: 1 })));
  expect.soft(inputs).toEqual(five(() => ({ content: "400000", runs: 1 })));
});

test("a stray rejection is survived, and neither it nor a stray throw prints an encrypted job's text", async () => {
  const { pool, node, customer, ask } = await start();
  const secretly = (runner: string) =>
    customer.publish(
      customer.encryptedRequest(String(pool?.pubkey), [
        ["param", "run-on", runner],
        ["i", "top-secret", "text"],
      ]),
    );
  await ask("reject", "a public text");
  await node.line("Cannot read a public text");
  const from = node.lines.length;
  await secretly("reject");
  expect(await node.line("Nothing handled a rejected promise", from)).toContain("careless-node.ts");
  expect(await ask("length", "abc")).toEqual({ content: "3", runs: 1 });

  await secretly("throw-later");
  expect((await node.exited).code).toBe(1);
  expect(node.lines.at(-1)).toContain("SyntaxError");
  expect(node.lines.join("\n")).not.toContain("top-secret");
});
