import { randomBytes } from "node:crypto";
import { NWCWalletService, NWCWalletServiceKeyPair } from "@getalby/sdk/nwc";
import { expect, onTestFinished, test, vi } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { Identity } from "../../src/nostr/identity.js";
import { startRelay } from "../../src/relay-server/server.js";
import { runWalletCommand } from "../../src/testing/play-wallet/commands.js";
import { dialectNamed } from "../../src/testing/play-wallet/dialects.js";
import { PlayBank } from "../../src/testing/play-wallet/index.js";
import { parseNwc } from "../../src/wallet/nwc-url.js";
import { NwcWallet } from "../../src/wallet/nwc-wallet.js";
import { closing, LINK, ORDER } from "./rig.js";

// The SDK looks for a global WebSocket when it loads, and Node 20 has none.
await vi.hoisted(async () => vi.stubGlobal("WebSocket", (await import("ws")).WebSocket));

/** Our client, connected to the wallet service of Alby's SDK. A play bank holds the money. */
async function connect() {
  vi.spyOn(console, "info").mockImplementation(() => {});
  vi.spyOn(console, "warn").mockImplementation(() => {});
  const relay = closing(await startRelay());
  const bank = new PlayBank({ clock: systemClock, fee: () => 7 });
  bank.deposit("alby", 30_000);
  bank.deposit("shop");
  const [walletSecret, clientSecret] = [randomBytes(32), randomBytes(32)];
  const keys = new NWCWalletServiceKeyPair(walletSecret.toString("hex"), new Identity(clientSecret).pubkey);
  const service = closing(new NWCWalletService({ relayUrl: relay.url }));
  const handle = (method) => async (params) =>
    runWalletCommand({ bank, account: "alby", dialect: dialectNamed(), faults: {}, notifies: false }, method, params);
  await service.publishWalletServiceInfoEvent(keys.walletSecret, ["pay_invoice", "make_invoice", "lookup_invoice"], []);
  onTestFinished(
    await service.subscribe(keys, {
      makeInvoice: handle("make_invoice"),
      payInvoice: handle("pay_invoice"),
      lookupInvoice: handle("lookup_invoice"),
    }),
  );
  const url = `nostr+walletconnect://${keys.walletPubkey}?relay=${relay.url}&secret=${clientSecret.toString("hex")}`;
  const wallet = closing(new NwcWallet(parseNwc(url), LINK));
  // A request is missed until the service's subscription has reached the relay.
  const answer = () => wallet.lookup("0".repeat(64), AbortSignal.timeout(1000)).catch(() => undefined);
  await expect.poll(answer).toEqual({ state: "unknown" });
  return { bank, wallet };
}

test("our client can use the SDK's wallet service, whose replies have no p tag", async () => {
  const { bank, wallet } = await connect();
  const made = await wallet.makeInvoice(ORDER);
  expect(await wallet.lookup(made.hash)).toEqual({ state: "open", direction: "incoming" });

  const { bolt11, hash } = bank.issue("shop", ORDER);
  const { preimage, feeMsats } = await wallet.pay(bolt11);
  expect([bank.balance("shop"), feeMsats]).toEqual([21_000, 7]);
  expect(await wallet.lookup(hash)).toMatchObject({ state: "settled", direction: "outgoing", preimage });

  await expect(wallet.pay(bank.issue("shop", ORDER).bolt11)).rejects.toMatchObject({ code: "INSUFFICIENT_BALANCE" });
  await expect(wallet.balance()).rejects.toMatchObject({ code: "NOT_IMPLEMENTED" });
});
