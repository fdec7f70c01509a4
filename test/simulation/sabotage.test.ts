import { afterEach, expect, test, vi } from "vitest";
import { MINUTE } from "../../src/base/clock.js";
import { NodeRefunds } from "../../src/node/context/node-refunds.js";
import { JobBilling } from "../../src/node/worker/job-billing.js";
import { RelayTransport } from "../../src/outbox/relay-transport.js";
import { JobBatch } from "../../src/pool/jobs/job-batch.js";
import { JobCodec } from "../../src/pool/jobs/job-codec.js";
import { RefundDestinations } from "../../src/pool/payments/refund-destinations.js";
import { RefundLedger } from "../../src/pool/payments/refund-ledger.js";
import { ReplyRelays } from "../../src/pool/routing/reply-relays.js";
import { currentClaim } from "../../src/store/tables/job-record.js";
import { OutboxTable } from "../../src/store/tables/outbox-table.js";
import { PaymentTable, type StoredPayment } from "../../src/store/tables/payment-table.js";
import { Budget } from "../../src/wallet/budget.js";
import { PRICE, sellingScene } from "../payments/scene.js";
import { breaches } from "./invariants.js";
import { explore, simulate } from "./simulate.js";
import type { JobSpec } from "./world/customer.js";
import { POOL, STRANGER } from "./world/keys.js";
import { RemoteWallet } from "./world/wallet.js";

// Each test breaks one safeguard of the product, to show that the simulation would notice.

const SEEDS = 200;

// A history runs on a fake clock and always ends, so this need only allow for a whole search on a slow machine.
vi.setConfig({ testTimeout: 20 * MINUTE });
afterEach(() => void vi.restoreAllMocks());

/**
 * Returns the seed of a history whose breaches match. `first` is one that is known to, so that the test is quick. A change
 * to the product changes the histories, and then the search goes on from there.
 */
async function findBreach(pattern: RegExp, first: number, step = 1) {
  for (let seed = first; seed < first + SEEDS; seed += step) {
    if (pattern.test((await simulate(seed)).breaches.join())) return seed;
  }
  throw new Error(`No history has a breach that matches ${pattern}.`);
}

test("it notices a pool that takes a report under any claim, and says how to replay that", async () => {
  const { apply } = JobBatch.prototype;
  vi.spyOn(JobBatch.prototype, "apply").mockImplementation(function (this: JobBatch, entry, step, route) {
    const hold = currentClaim(entry.record);
    const forged = hold && "worker" in step ? { ...step, worker: hold.worker, token: hold.token } : step;
    return apply.call(this, entry, forged, route);
  });
  const seed = await findBreach(/stale claim: /, 14);
  await expect(explore(seed, 1)).rejects.toThrow(/^Seed (\d+) .*stale claim: .*SEED=\1 npx vitest run/s);
});

test("it notices an outbox that stores nothing", async () => {
  vi.spyOn(OutboxTable.prototype, "add").mockResolvedValue();
  await findBreach(/lost: /, 0);
});

test("it notices an outbox that makes a new event for each attempt", async () => {
  const { deliver } = RelayTransport.prototype;
  let attempts = 0;
  const sent = new Set<string>();
  vi.spyOn(RelayTransport.prototype, "deliver").mockImplementation(function (this: RelayTransport, url, event) {
    // A gift wrap is signed by a throwaway key, and could not be opened under another.
    const resend = sent.has(url + event.id) && event.pubkey === POOL.pubkey;
    sent.add(url + event.id);
    const again = () => POOL.sign(POOL.hash({ ...event, created_at: event.created_at + ++attempts }));
    return deliver.call(this, url, resend ? again() : event);
  });
  await findBreach(/answered twice: /, 4);
});

test("it notices a pool that does not encrypt", async () => {
  vi.spyOn(JobCodec.prototype, "encrypt").mockImplementation((_, text) => text);
  vi.spyOn(JobCodec.prototype, "decrypt").mockImplementation((_, text) => text);
  await findBreach(/leak: a relay.*leak: the database/s, 0);
});

test("it notices a pool that takes any relay's word for delivery", async () => {
  const { routeOf } = ReplyRelays.prototype;
  vi.spyOn(ReplyRelays.prototype, "routeOf").mockImplementation(function (this: ReplyRelays, request, source) {
    const { destinations } = routeOf.call(this, request, source);
    return { destinations, customerRelays: destinations };
  });
  await findBreach(/lost: .*false success: /s, 8);
});

test("it notices a pool that sends the error for an undelivered result to every relay", async () => {
  const { apply } = JobBatch.prototype;
  vi.spyOn(JobBatch.prototype, "apply").mockImplementation(function (this: JobBatch, entry, command) {
    return apply.call(this, entry, command);
  });
  await findBreach(/answered twice: .* has two on /, 109);
});

test("it notices a pool that forgets that a request names it", async () => {
  const { add } = JobBatch.prototype;
  vi.spyOn(JobBatch.prototype, "add").mockImplementation(function (this: JobBatch, seq, request, record) {
    return add.call(this, seq, request, { ...record, addressed: undefined });
  });
  await findBreach(/lost: /, 2);
});

const MONEY: Record<string, () => unknown> = {
  "unpaid run": () => vi.spyOn(JobBilling.prototype, "beforeRun").mockResolvedValue(undefined),
  "lost sat": () => rewritePayments((payment) => ({ ...payment, msats: payment.msats - 1 })),
  "wrong debt": () =>
    rewritePayments((payment) => (payment.state === "owed" ? { ...payment, state: "earned" } : payment)),
  overspent: () => vi.spyOn(Budget.prototype, "reserve").mockReturnValue(() => {}),

  "not refunded": () => vi.spyOn(PaymentTable.prototype, "automatic").mockResolvedValue([]),
  "wrong refund": () => vi.spyOn(NodeRefunds.prototype, "pay").mockResolvedValue({ state: "paid", feeMsats: 0 }),
  "refunded unasked": () => rewritePayments((payment) => ({ ...payment, automatic: true })),

  "refunded too much"() {
    const { end } = RefundLedger.prototype;
    const seen = new Set<string>();
    vi.spyOn(NodeRefunds.prototype, "approve").mockResolvedValue();
    vi.spyOn(RefundLedger.prototype, "end").mockImplementation(function (this: RefundLedger, job, hash, outcome) {
      const first = !seen.has(job) && seen.add(job);
      return end.call(this, job, hash, first ? { state: "failed", reason: "" } : outcome);
    });
  },

  "refunded to a stranger"() {
    const { claimed } = RefundDestinations.prototype;
    vi.spyOn(RefundDestinations.prototype, "claimed").mockImplementation(function (this: RefundDestinations, job) {
      return claimed.call(this, job, STRANGER.pubkey);
    });
  },

  // The pool stores a refund's invoice in clear.
  leak() {
    const encrypt = POOL.encrypt.bind(POOL);
    vi.spyOn(POOL, "encrypt").mockImplementation((peer, text, scheme) =>
      text.startsWith("lnbc") ? text : encrypt(peer, text, scheme),
    );
  },

  "asked twice"() {
    const { request } = JobBilling.prototype;
    vi.spyOn(JobBilling.prototype, "request").mockImplementation(function (this: JobBilling, msats) {
      return request.call(this, msats).then(() => request.call(this, msats));
    });
  },

  "paid twice"() {
    const { pay } = RemoteWallet.prototype;
    vi.spyOn(RemoteWallet.prototype, "pay").mockImplementation(function (this: RemoteWallet, bolt11) {
      return pay.call(this, bolt11).then(() => pay.call(this, bolt11));
    });
  },
};

function rewritePayments(change: (payment: StoredPayment) => StoredPayment) {
  const { update } = PaymentTable.prototype;
  vi.spyOn(PaymentTable.prototype, "update").mockImplementation(function (this: PaymentTable, payment) {
    return update.call(this, change(payment));
  });
}

/** Few random histories have a job that shows these breaches, so each gets one that does. */
const RARE_JOBS: Record<string, JobSpec> = {
  "refunded unasked": { duration: MINUTE, cancelsOnRunning: true },
  "refunded too much": { fails: true },
};

test.each(Object.entries(RARE_JOBS))("it notices one job that breaches the invariant %j", async (name, spec) => {
  const { world, clock, customer } = await sellingScene();
  const breachesAfterJob = async () => {
    customer.ask({ price: PRICE, paysAfter: 0, claims: "address", ...spec });
    await clock.advance(2 * MINUTE);
    return (await breaches(world)).join();
  };
  expect(await breachesAfterJob()).toBe("");
  MONEY[name]?.();
  expect(await breachesAfterJob()).toContain(`${name}: `);
});

/** Only histories with an odd seed have wallets. */
const FIRST_SEEDS: Record<string, number> = { overspent: 7, "asked twice": 7 };

const COMMON = Object.entries(MONEY).filter(([name]) => !RARE_JOBS[name]);

test.each(COMMON)("it notices a product that breaches the invariant %j", async (name, sabotage) => {
  sabotage();
  await findBreach(new RegExp(`${name}: `), FIRST_SEEDS[name] ?? 1, 2);
});
