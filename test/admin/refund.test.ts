import { describe, expect, onTestFinished, test, vi } from "vitest";
import { HOUR, systemClock } from "../../src/base/clock.js";
import { walletFromSettings } from "../../src/cli/refund.js";
import { type RefundDeps, type RefundSelection, refundDebts, settleDebts } from "../../src/cli/refund-debts.js";
import { RefundDestinations } from "../../src/pool/payments/refund-destinations.js";
import { RelaySet } from "../../src/relay-client/relay-set.js";
import { PlayAddresses, WALLET_DIALECTS } from "../../src/testing/play-wallet/index.js";
import type { Wallet } from "../../src/wallet/wallet.js";
import { DATABASES } from "../store/rig.js";
import { Author } from "../support/customer.js";
import { startAdminRig } from "./rig.js";

async function openWithDebt(url?: string, faults = {}, dialect?: string) {
  const rig = await startAdminRig(url, { faults, dialect });
  const { bank, customer, remote, NWC } = rig;
  // The wallet has more than it owes, so that a second refund would succeed.
  bank.deposit("shop", 100_000);
  const addresses = await PlayAddresses.start({ bank });
  onTestFinished(() => addresses.close());
  const wallet = (await walletFromSettings(NWC)) as Wallet;
  onTestFinished(() => wallet.close());
  const refund = (selection: RefundSelection = {}, deps: Partial<RefundDeps> = {}) =>
    refundDebts({ pool: remote, wallet, fetch: addresses.fetch, clock: systemClock, ...deps }, selection, () => {});
  const profile = () => customer.publish(customer.sign(0, [], JSON.stringify({ lud16: addresses.addressOf("home") })));
  return { ...rig, addresses, refund, profile, job: (await rig.buy()).id };
}

describe.for(DATABASES)("on $name", ({ use }) => {
  const fresh = use();

  test("concurrent runs refund a debt once, and the job can then not be retried", async () => {
    const { refund, profile, other, admin, bank, job } = await openWithDebt(await fresh());
    await profile();
    expect(await refund({ dryRun: true })).toMatchObject([{ state: "owed", address: expect.stringMatching(/^home@/) }]);
    expect(bank.balance("home")).toBe(0);
    await Promise.all([refund(), refund({}, { pool: other }), refund()]);
    expect(bank.balance("home")).toBe(21_000);
    expect((await admin.earnings()).total).toEqual({ earned: 0, held: 0, owed: 0, refunded: 21_000 });
    expect(await refund()).toEqual([]);
    await expect(admin.retry(job)).rejects.toThrow("refund has begun");
  });

  test("a retry that comes while the invoice is being fetched keeps the money", async () => {
    const { refund, profile, addresses, admin, bank, job, behaviour, reaches } = await openWithDebt(await fresh());
    await profile();
    behaviour.failing = false;
    const fetch: RefundDeps["fetch"] = async (url, init) => {
      if (url.includes("amount=")) await admin.retry(job);
      return addresses.fetch(url, init);
    };
    expect(await refund({}, { fetch })).toMatchObject([{ error: expect.stringContaining("not owed any more") }]);
    await reaches(job, "result");
    expect(bank.balance("home")).toBe(0);
  });
});

test("a customer whose address is slow to answer does not hold up the other debts", async () => {
  const { refund, profile, addresses, buy, bank } = await openWithDebt();
  await buy();
  await profile();
  let first = true;
  const fetch: RefundDeps["fetch"] = async (url, init) => {
    const slow = first;
    first = false;
    if (slow) await vi.waitUntil(() => bank.balance("home") > 0, { timeout: 5000 });
    return addresses.fetch(url, init);
  };
  expect(await refund({}, { fetch })).toMatchObject([{ state: "refunded" }, { state: "refunded" }]);
  expect(bank.balance("home")).toBe(42_000);
});

test("a run that dies after paying is finished by the next, which pays nothing", async () => {
  const { refund, profile, remote, admin, bank, job } = await openWithDebt();
  await profile();
  const dead = () => Promise.reject(new Error("killed"));
  const pool = { admin: remote.admin, refunds: { ...remote.refunds, end: dead } };
  await expect(refund({}, { pool })).rejects.toThrow("killed");
  await expect(admin.retry(job)).rejects.toThrow("refund has begun");
  expect(await refund()).toMatchObject([{ state: "refunded" }]);
  expect([bank.balance("home"), (await admin.earnings()).total.refunded]).toEqual([21_000, 21_000]);
});

test.for(WALLET_DIALECTS)("on %s, a debt stays until its own wallet has paid it to some address", async (dialect) => {
  let broke = true;
  const route = () => ({ fails: broke });
  const { refund, addresses, bank, job, nwc } = await openWithDebt(undefined, { route }, dialect);
  const selection = { job: job.slice(0, 8), to: addresses.addressOf("given") };
  const wallet = (await walletFromSettings(nwc("buyer"))) as Wallet;
  onTestFinished(() => wallet.close());
  await expect(refund(selection, { wallet })).rejects.toThrow("owes nothing");
  expect(await refund()).toMatchObject([{ state: "owed", error: expect.stringContaining("--to ADDRESS") }]);
  expect(await refund(selection)).toMatchObject([{ state: "owed", error: expect.any(String) }]);
  broke = false;
  expect(await refund(selection)).toMatchObject([{ state: "refunded" }]);
  expect(bank.balance("given")).toBe(21_000);
});

test("a new wallet pays an old one's debt to an invoice, if it is told to and the amount is right", async () => {
  const { refund, bank, job, nwc } = await openWithDebt();
  const wallet = (await walletFromSettings(nwc("buyer"))) as Wallet;
  onTestFinished(() => wallet.close());
  const pay = (msats: number) => {
    const { bolt11 } = bank.issue("customer", { msats, description: "", ttl: HOUR });
    return refund({ job, anyWallet: true, to: ` lightning:${bolt11.toUpperCase()}` }, { wallet });
  };
  expect(await pay(22_000)).toMatchObject([{ state: "owed", error: expect.stringContaining("but 21000 are owed") }]);
  expect(await pay(21_000)).toMatchObject([{ state: "refunded" }]);
  expect([bank.balance("customer"), bank.balance("buyer")]).toEqual([1_000_000, 979_000]);
});

test("a debt that is settled by hand is not paid, and its job is not retried", async () => {
  const { refund, profile, remote, admin, bank, job } = await openWithDebt();
  await profile();
  expect(await settleDebts(remote, job.slice(0, 8))).toMatchObject([{ job, state: "refunded" }]);
  expect([await refund(), bank.balance("home")]).toEqual([[], 0]);
  await expect(settleDebts(remote, job)).rejects.toThrow("Nothing is owed");
  await expect(admin.retry(job)).rejects.toThrow("refund has begun");
});

test("the address is from the latest profile that the customer has signed", async () => {
  const [customer, stranger] = [new Author(), new Author()];
  const profile = (author: Author, lud16: string, time: number) => author.sign(0, [], JSON.stringify({ lud16 }), time);
  const forged = profile(customer, "forged@example.com", 4);
  const stored = [
    [profile(customer, "old@example.com", 1), forged, profile(stranger, "stranger@example.com", 3)],
    [profile(customer, "new@example.com", 2)],
  ];
  const verify = (event: unknown) => event !== forged;
  const relays = new RelaySet(["ws://127.0.0.1:1", "ws://127.0.0.1:2"], { clock: systemClock, verify } as never);
  for (const [index, link] of relays.links.entries()) vi.spyOn(link, "query").mockResolvedValue(stored[index] ?? []);
  const refunds = new RefundDestinations({ relays } as never);
  expect(await refunds.ofProfile(customer.pubkey)).toBe("new@example.com");
  expect(await refunds.ofProfile(new Author().pubkey)).toBeUndefined();
  for (const link of relays.links) vi.spyOn(link, "query").mockRejectedValue(new Error("It is down."));
  await expect(refunds.ofProfile(customer.pubkey)).rejects.toThrow("cannot be looked up now. No relay answered.");
});
