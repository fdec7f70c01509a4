import { expect, test } from "vitest";
import { MINUTE } from "../../src/base/clock.js";
import { PRICE, sellingScene } from "../payments/scene.js";
import { CUSTOMER, POOL, STRANGER } from "../simulation/world/keys.js";
import { refundAddress, signClaim } from "../simulation/world/refunds.js";

const FAILING = { call: true, scheme: "nip44", price: PRICE, paysAfter: 0, fails: true } as const;

test("a claim of all debts is found behind many others, and no relay learns the call's id", async () => {
  const { relay, clock, customer, outcome, ledgerOf } = await sellingScene({ tools: true });
  const order = customer.draft(FAILING);
  const to = refundAddress(order.id);
  relay.add(signClaim(CUSTOMER, POOL.pubkey, POOL.pubkey, to, clock.now() - MINUTE));
  for (let job = 0; job < 25; job++)
    relay.add(signClaim(CUSTOMER, POOL.pubkey, `${job}`.padStart(64, "0"), to, clock.now()));
  await outcome(customer.send(order));
  await clock.advance(MINUTE);
  expect(relay.received.filter((message) => JSON.stringify(message).includes(order.id))).toEqual([]);
  expect(await ledgerOf(order)).toEqual(["refunded 5000"]);
});

test("a claim of all debts counts only from the customer, and only for the provider that it names", async () => {
  const { relay, clock, customer, outcome, ledgerOf } = await sellingScene({ tools: true });
  const order = customer.draft(FAILING);
  const to = refundAddress(order.id);
  relay.add(signClaim(STRANGER, POOL.pubkey, POOL.pubkey, to, clock.now()));
  relay.add(signClaim(CUSTOMER, STRANGER.pubkey, STRANGER.pubkey, to, clock.now(), false));
  await outcome(customer.send(order));
  await clock.advance(MINUTE);
  expect(await ledgerOf(order)).toEqual([expect.stringMatching(/^owed 5000/)]);
});
