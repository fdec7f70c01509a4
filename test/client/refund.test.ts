import { expect, onTestFinished, test } from "vitest";
import { HOUR } from "../../src/base/clock.js";
import { WebLnWallet } from "../../src/client/index.js";
import { defineRunner, JobError } from "../../src/index.js";
import { startNetwork, WALLET_DIALECTS } from "../../src/testing/index.js";
import { PLAY_FUNDS } from "../../src/testing/play-money.js";
import { testPrograms } from "../e2e/stack.js";
import { COMMAND } from "../support/processes.js";
import { makeClient } from "./rig.js";

const PRICE = 5000;

async function startBrokenShop(wallet = {}, env = {}) {
  const network = await startNetwork({ wallet });
  onTestFinished(network.close);
  const { client, bank, pool } = network;
  const run = () => Promise.reject(new JobError("Broken."));
  await network.join([defineRunner({ name: "broken", price: PRICE, run })], { env });
  bank.deposit("provider", 1000);
  bank.deposit("home");
  const buy = async (terms = {}, buyer = client) =>
    buyer.call(await buyer.find("broken"), {}, { budget: PRICE, ...terms });
  return { ...network, buy, totals: async () => (await pool.admin.earnings()).total };
}

test.for(WALLET_DIALECTS)("with %s wallets, a client gets its money back by itself", async (dialect) => {
  const { buy, bank, totals } = await startBrokenShop({ dialect, fee: () => 1000 });
  const job = await buy();
  await expect(job.result()).rejects.toThrow(`Broken. You are owed ${PRICE} msats.`);
  expect(await job.refund()).toEqual({ msats: PRICE, state: "refunded", message: "Refunded 5000 msats." });
  // Coinos charges no fee between its own accounts.
  const fee = dialect === "coinos" ? 0 : 1000;
  expect([bank.balance("customer"), bank.balance("provider")]).toEqual([PLAY_FUNDS - fee, 1000 - fee]);
  await expect.poll(totals).toMatchObject({ owed: 0, refunded: PRICE });
});

test("a WebLN wallet, an address, and a client that closes at once all get their refunds", async () => {
  const { buy, bank, relay, nwc, lightningAddress, totals } = await startBrokenShop();
  const wallet = new WebLnWallet({
    sendPayment: async (bolt11) => bank.pay("customer", bolt11),
    makeInvoice: async ({ amount }) => ({
      paymentRequest: bank.issue("customer", { msats: amount * 1000, description: "", ttl: HOUR }).bolt11,
    }),
  });
  const jobs = [
    await buy({ wallet, encrypt: "nip04" }),
    await buy({ refundTo: lightningAddress("home"), encrypt: false }),
  ];
  expect(await Promise.all(jobs.map((job) => job.refund()))).toMatchObject([
    { state: "claimed" },
    { state: "claimed" },
  ]);
  const hasty = makeClient({ relays: [relay.url], wallet: nwc("customer") });
  await (await buy({}, hasty)).result().catch(() => hasty.close());
  await expect.poll(totals).toMatchObject({ refunded: 3 * PRICE });
  expect([bank.balance("customer"), bank.balance("home")]).toEqual([PLAY_FUNDS - PRICE, PRICE]);
});

test("`ask` reports its refund, and one that it could not claim is claimed with `claim`", async () => {
  const { bank, relay, nwc, lightningAddress } = await startBrokenShop();
  const programs = testPrograms();
  const env = { NOSTR_RELAYS: relay.url, DATA_DIR: programs.dir() };
  const paid = await programs.command(["ask", "broken", "--budget", "5000"], { ...env, NWC: nwc("customer") });
  expect(paid).toMatchObject({ code: 1, output: expect.stringMatching(/Paid 5000 msats.\nRefunded 5000 msats./) });

  const byHand = programs.spawn(COMMAND, ["ask", "broken", "--pay-by-hand"], env);
  await expect.poll(() => byHand.lines.find((line) => line.startsWith("lnbc"))).toBeDefined();
  bank.pay("customer", String(byHand.lines.find((line) => line.startsWith("lnbc"))));
  await byHand.exited;
  const [, id = ""] = /openagents claim (\w+)/.exec(byHand.lines.join("\n")) ?? [];
  const wrong = await programs.command(["claim", id, "--to", "home"], env);
  expect(wrong).toMatchObject({ code: 1, output: expect.stringContaining("A refund goes to a Lightning address") });
  const short = bank.issue("home", { msats: 4000, description: "", ttl: HOUR }).bolt11;
  const refused = await programs.command(["claim", id, "--to", short], env);
  expect(refused).toMatchObject({ code: 1, output: expect.stringContaining("Make one for exactly 5 sats.") });
  const to = ` Lightning:${lightningAddress("home").toUpperCase()} `;
  expect(await programs.command(["claim", id, "--to", to], env)).toMatchObject({ code: 0 });
  await expect.poll(() => bank.balance("home")).toBe(PRICE);
});

test.for([true, false])("a claim's invoice must be for what is owed (encrypted: %s)", async (encrypt) => {
  const { buy, bank, relay } = await startBrokenShop();
  const buyer = makeClient({ relays: [relay.url] });
  const job = await buy({ encrypt, budget: 0, onInvoice: ({ bolt11 }) => void bank.pay("customer", bolt11) }, buyer);
  await job.refund();
  const claim = (msats: number) =>
    buyer.claimRefund(job.handle, bank.issue("home", { msats, description: "", ttl: HOUR }).bolt11);
  await expect(claim(2 * PRICE)).rejects.toThrow("This invoice is for 10 sats. Make one for exactly 5 sats.");
  await claim(PRICE);
  await expect.poll(() => bank.balance("home")).toBe(PRICE);
});

test("with AUTO_REFUND off, a claimed refund waits while another node's is paid", async () => {
  const { buy, join, client, nwc, lightningAddress, bank, totals } = await startBrokenShop(
    {},
    { AUTO_REFUND: "false" },
  );
  await (await buy({ refundTo: lightningAddress("first") })).refund();
  const run = () => Promise.reject(new JobError("Broken too."));
  await join([defineRunner({ name: "other", price: PRICE, run })], { env: { NWC: nwc("other") } });
  const job = await client.call(await client.find("other"), {}, { budget: PRICE });
  expect(await job.refund()).toMatchObject({ state: "refunded" });
  expect([bank.balance("first"), (await totals()).owed]).toEqual([0, PRICE]);
});
