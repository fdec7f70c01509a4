import { expect, onTestFinished, test } from "vitest";
import { startRelay } from "../../src/relay-server/server.js";
import { Customer } from "../support/customer.js";
import { Programs } from "../support/processes.js";

const NODE = "test/faults/careless-node.ts";

test("offers that expired on their way to a blocked node are not run again there", { timeout: 150_000 }, async () => {
  const programs = new Programs();
  const relay = await startRelay();
  onTestFinished(() => programs.close().then(relay.close));
  const pool = await programs.pool({ NOSTR_RELAYS: relay.url });
  const first = await programs.node(pool.address, NODE);
  const customer = await Customer.connect(relay.url);
  const send = (count: number, text: string) =>
    Promise.all(
      Array.from({ length: count }, () => customer.publish(customer.request("mostly-quick", [["i", text, "text"]]))),
    );
  const answered = (requests) =>
    expect.poll(() => requests.every((one) => customer.outcomes(one).length > 0), { timeout: 100_000 }).toBe(true);

  // After these, the runner prefetches. So the pool offers it more while it is blocked.
  await answered(await send(60, "quick"));
  const blocking = await send(1, "block");
  await first.line(`run ${blocking[0].id}`);
  const waiting = await send(20, "x".repeat(40_000));
  const second = await programs.node(pool.address, NODE);
  await answered([...waiting, ...blocking]);
  await second.end();
  await answered(await send(1, "last"));

  const runs = ({ id }) => [...first.lines, ...second.lines].filter((line) => line === `run ${id}`).length;
  expect(waiting.map(runs)).toEqual(waiting.map(() => 1));
});
