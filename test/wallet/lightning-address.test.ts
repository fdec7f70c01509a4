import { expect, test } from "vitest";
import { PlayAddresses, PlayBank } from "../../src/testing/play-wallet/index.js";
import { invoiceFromAddress, type LnurlFetch } from "../../src/wallet/lightning-address.js";
import { FakeClock } from "../support/fake-clock.js";
import { closing, ORDER } from "./rig.js";

const clock = new FakeClock();
const bank = new PlayBank({ clock });
bank.deposit("shop", 1e6);
const OFFER = {
  tag: "payRequest",
  callback: "https://pay.invalid/cb?id=1",
  minSendable: 1000,
  maxSendable: 1e6,
  metadata: "[]",
};
const ask = (fetch: LnurlFetch, address = "ann@pay.invalid") =>
  invoiceFromAddress(address, ORDER.msats, { fetch, clock });

test("a refund reaches the account behind an address", async () => {
  const addresses = closing(await PlayAddresses.start({ bank }));
  bank.pay("shop", (await ask(addresses.fetch, ` ${addresses.addressOf("ann").toUpperCase()}\n`)).bolt11);
  expect(bank.balance("ann")).toBe(21_000);
  await expect(ask(addresses.fetch, `bob@${addresses.host}`)).rejects.toThrow("no such account");
});

test("the callback keeps its own query", async () => {
  const asked: string[] = [];
  await ask(async (url) => Response.json(asked.push(url) === 1 ? OFFER : { pr: bank.issue("shop", ORDER).bolt11 }));
  expect(asked).toEqual(["https://pay.invalid/.well-known/lnurlp/ann", "https://pay.invalid/cb?id=1&amount=21000"]);
});

test.each(["", "ann", "a/b@pay.invalid", "..@pay.invalid", "ann@pay.invalid/x", "ann@b@pay.invalid"])(
  "%j is no address",
  async (address) => {
    await expect(ask(expect.unreachable, address)).rejects.toThrow("has the form");
  },
);

test.each([
  ["not an LNURL pay request", { tag: "withdrawRequest" }],
  ["from 22000 to", { minSendable: 22_000 }],
  ["to 20000 msats", { maxSendable: 20_000 }],
  ["not an https://", { callback: "http://pay.invalid/cb" }],
  ["over the limit", { metadata: "x".repeat(300_000) }],
  ["holds no invoice", {}],
  ["for 21001 msats instead", { pr: bank.issue("shop", { ...ORDER, msats: 21_001 }).bolt11 }],
  ["other than it described", { pr: bank.issue("shop", ORDER, true).bolt11 }],
])("a bad reply is explained: %s", async (cause, fields) => {
  await expect(ask(async () => Response.json({ ...OFFER, ...fields }))).rejects.toThrow(cause);
});

test("a server that fails or hangs is given up", async () => {
  await expect(ask(async () => new Response("<html>", { status: 502 }))).rejects.toThrow("HTTP status 502");
  const hang: LnurlFetch = (_, { signal }) =>
    new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
  const outcome = ask(hang).catch((error) => error.message);
  await clock.advance(20_000);
  expect(await outcome).toContain("No answer came within 20 s");
});
