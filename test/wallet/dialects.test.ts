import { describe, expect, test } from "vitest";
import { HOUR, MINUTE, SECOND, systemClock } from "../../src/base/clock.js";
import { checkWallet } from "../../src/cli/doctor/wallet.js";
import { startPlayMoney } from "../../src/testing/play-money.js";
import { WALLET_DIALECTS } from "../../src/testing/play-wallet/index.js";
import { invoiceFromAddress } from "../../src/wallet/lightning-address.js";
import { parseNwc } from "../../src/wallet/nwc-url.js";
import { NwcWallet } from "../../src/wallet/nwc-wallet.js";
import { dialectRig } from "./dialect-rig.js";
import { RULES } from "./dialect-rules.js";
import { closing, LINK, ORDER, served } from "./rig.js";

describe.each(WALLET_DIALECTS)("with %s", (dialect) => {
  test.each(Object.entries(RULES))("%s", (_, rule) => rule(dialect));

  test("a sale works over a relay, for a node whose clock is 11 minutes fast", async () => {
    const { open } = await served({ dialect });
    const shop = open("shop", { ...LINK, clock: { ...systemClock, now: () => Date.now() + 11 * MINUTE } });
    const { hash, bolt11 } = await shop.makeInvoice(ORDER);
    expect(await shop.lookup(hash)).toEqual({ state: "open", direction: "incoming" });
    await open("customer").pay(bolt11);
    expect(await shop.lookup(hash)).toMatchObject({ state: "settled", direction: "incoming", msats: ORDER.msats });
    expect(await shop.lookup("a".repeat(64))).toEqual({ state: "unknown" });
  });

  test("doctor passes a receive-only connection, and fails one that cannot look an invoice up", async () => {
    const { service, faults } = await served({ dialect });
    const wallet = closing(new NwcWallet(parseNwc(service.connect("shop", { receiveOnly: true })), LINK));
    const results = await checkWallet(wallet);
    expect(results[0]?.text).toContain("can sell");
    expect(results.map(({ level }) => level)).not.toContain("fail");
    faults.refuse = (method) => (method === "lookup_invoice" ? "RESTRICTED" : undefined);
    await expect(checkWallet(wallet)).rejects.toThrow("It did not look up an invoice");
  });
});

test("without its history, LNbits is believed only before an invoice has expired", async () => {
  const refuse = (method: string) => (method === "list_transactions" ? "RESTRICTED" : undefined);
  const { clock, bank, wallet } = dialectRig("lnbits", { refuse });
  const [paid, unpaid] = [await wallet.makeInvoice(ORDER), await wallet.makeInvoice(ORDER)];
  bank.pay("outsider", paid.bolt11);
  expect(await wallet.lookup(paid.hash)).toMatchObject({ state: "settled" });
  await clock.advance(HOUR);
  await expect(wallet.lookup(unpaid.hash)).rejects.toThrow("Allow its connection list_transactions");
});

test("a refund that the history does not list stays unknown when its repeat is refused", async () => {
  const routes = [{ delay: 10 * SECOND, fails: true }];
  const { bank, refund } = dialectRig("electrum", { route: () => routes.shift() ?? { fails: true } });
  const invoice = bank.issue("outsider", { ...ORDER, ttl: 2 * MINUTE });
  // Another wallet's history might leave out a payment in flight, and then a new invoice must not be paid.
  for (const resumed of [false, true, true, true, true]) expect(await refund(invoice, resumed)).toBe("unknown");
});

test("the test kit has a fee and Lightning addresses, and names its dialects", async () => {
  const money = closing(await startPlayMoney({ fee: () => 3000 }));
  const options = { fetch: money.lnurlFetch, clock: systemClock };
  const { bolt11 } = await invoiceFromAddress(money.lightningAddress("alice"), 5000, options);
  expect(money.bank.pay("customer", bolt11)).toMatchObject({ to: "alice", feeMsats: 3000 });
  await expect(startPlayMoney({ dialect: "zeus" })).rejects.toThrow("standard, lnbits, coinos, alby-hub, electrum");
});
