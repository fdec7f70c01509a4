import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { FileAttempts, OutcomeUnknown, WalletRefusal } from "../../src/client/index.js";
import { PlayBank } from "../../src/testing/play-wallet/index.js";
import { makeClient, Stranger } from "../client/rig.js";
import { FaultyRelay } from "../support/faulty-relay.js";
import { scratchDir } from "../support/rig.js";
import { ORDER } from "./rig.js";

/** Orders a job with a wallet that a user wrote, and has the provider ask for payment. */
async function orderWith(wallet, options = {}) {
  const relay = new FaultyRelay();
  const provider = new Stranger(relay);
  const bank = new PlayBank({ clock: systemClock });
  bank.deposit("shop");
  const client = makeClient({
    relays: [relay.url],
    dial: relay.dial,
    wallet: { id: "custom", close() {}, ...wallet },
    budget: 50_000,
    ...options,
  });
  const job = await client.request({ provider: provider.pubkey, kind: 5050 });
  const invoice = bank.issue("shop", ORDER);
  provider.reply(job.request, 7000, "", [
    ["status", "payment-required"],
    ["amount", String(invoice.msats), invoice.bolt11],
  ]);
  return { job, invoice };
}

test("a WalletRefusal fails the job at once, with no lookup", async () => {
  const lookup = vi.fn();
  const pay = () => Promise.reject(new WalletRefusal("INSUFFICIENT_BALANCE", "Insufficient balance."));
  const { job } = await orderWith({ pay, lookup });
  await expect(job.result()).rejects.toMatchObject({
    code: "payment-failed",
    message: expect.stringContaining("Insufficient balance."),
  });
  expect([lookup.mock.calls, job.paid]).toEqual([[], 0]);
});

test.each([new OutcomeUnknown("No reply."), new Error("A bug.")])(
  "after %s the payment is looked up, and not sent again",
  async (error) => {
    const pay = vi.fn(() => Promise.reject(error));
    const { job } = await orderWith({ pay, lookup: async () => ({ state: "settled", feeMsats: 7 }) });
    await expect.poll(() => job.paid).toBe(21_007);
    expect(pay).toHaveBeenCalledOnce();
  },
);

test("FileAttempts has the payment on disk before the wallet is asked, in a folder that it makes", async () => {
  const path = join(scratchDir(), "new", "payments.jsonl");
  const another = { purpose: "another job", msats: 1, expiresAt: 0, walletId: "custom" };
  let recorded: unknown;
  const pay = async () => {
    recorded = await new FileAttempts(path).begin({ ...another, hash: invoice.hash });
    return { feeMsats: 0 };
  };
  const { job, invoice } = await orderWith({ pay }, { attempts: new FileAttempts(path) });
  await expect.poll(() => job.paid).toBe(21_000);
  expect(recorded).toMatchObject({ hash: invoice.hash, msats: 21_000 });
  expect(await new FileAttempts(path).begin({ ...another, hash: invoice.hash })).toMatchObject({
    ending: { state: "paid" },
  });
});
