import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { defineRunner } from "../../src/index.js";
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
