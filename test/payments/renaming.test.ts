import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { MINUTE, SECOND } from "../../src/base/clock.js";
import { defineRunner } from "../../src/index.js";
import { NodeHost } from "../simulation/world/hosts.js";
import { SERVICES } from "../simulation/world/runner.js";
import { sellingScene } from "./scene.js";
import { openShop } from "./shop.js";

const seller = (name: string) => defineRunner({ name, filter: { filterByRunOn: "sum" }, price: 1000, run: () => name });

test("a job that was invoiced before its runner was renamed is run by the renamed one", async () => {
  const { join, customer, nwc, pay } = await openShop();
  const env = { ...nwc(), NODE_TOKEN: randomBytes(32).toString("hex") };
  const { node } = await join([seller("Old")], env);
  const request = await customer.publish(customer.request("sum"));
  const invoice = await customer.feedback(request, "payment-required");
  await node.stop(0);
  await join([seller("New")], env);
  pay(invoice);
  expect((await customer.outcome(request)).content).toBe("New");
});

test("a paid job does not go to another runner that shares its seller's node and filter", async () => {
  const { join, customer, nwc, pay } = await openShop();
  const sellers = ["One", "Other"].map(seller);
  const priced = new Map<string, string>();
  for (const runner of sellers) {
    runner.getPrice = (ctx) => void priced.set(ctx.getJob().id, runner.getMeta().name);
  }
  await join(sellers, nwc());
  for (let n = 0; n < 3; n++) {
    const request = await customer.publish(customer.request("sum"));
    pay(await customer.feedback(request, "payment-required"));
    expect((await customer.outcome(request)).content).toBe(priced.get(request.id));
  }
});

test.each([
  ["takes over from a node that has left", 0, 1],
  ["does not take over if it has long run beside that node", 6 * MINUTE, 0],
])("a runner with another name on a node with a new key %s", async (_, together, runs) => {
  const { world, clock, node, billed, pay } = await sellingScene();
  const order = await billed();
  const [service] = SERVICES;
  const { resolved } = service;
  onTestFinished(() => void Object.assign(service, { resolved }));
  const meta = { ...resolved.config.meta, name: "renamed" };
  service.resolved = { ...resolved, config: { ...resolved.config, meta } };
  const successor = Object.assign(new NodeHost("successor", world), { wallet: node.wallet });
  world.nodes.push(successor);
  successor.start();
  await clock.advance(together + SECOND);
  node.kill();
  pay(order);
  await clock.advance(3 * MINUTE);
  expect(world.runsOf(order)).toHaveLength(runs);
});
