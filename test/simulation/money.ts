import { playWalletId } from "../../src/testing/play-wallet/index.js";
import type { Invariant } from "./invariants.js";
import { jobOf, paidFor } from "./world/wallet.js";
import type { World } from "./world/world.js";

// What was paid is read from the bank, never from the pool's own records.

const recordOf = async ({ disk }: World, job: string) =>
  (await disk.inspect((tables) => tables.jobs.find(job)))?.record;

/** These hold once the faults are over and the work is done. */
export const MONEY_EVENTUALLY: Record<string, Invariant> = {
  async *"lost sat"({ bank, disk, customer }) {
    if (customer.paying > 0) yield "the customer has yet to pay";
    if (bank.payments.length === 0) return;
    const booked = await disk.inspect((tables) => tables.earnings.page({}, 1000));
    const ledger = booked.map(({ hash, job, wallet, msats }) => `${hash} of ${msats} to ${wallet} for ${job}`);
    const wallets = bank.payments.map(
      (one) => `${one.invoice.hash} of ${one.invoice.msats} to ${playWalletId(bank, one.to)} for ${jobOf(one)}`,
    );
    for (const line of wallets) if (!ledger.includes(line)) yield `the ledger lacks ${line}`;
    for (const line of ledger) if (!wallets.includes(line)) yield `no wallet has ${line}`;
  },

  async *"wrong debt"(world) {
    for (const job of new Set(world.bank.payments.map(jobOf))) {
      const due = (await hasResult(world, job)) ? "earned" : "owed";
      for (const { state, msats } of await world.disk.inspect((tables) => tables.payments.ofJob(job))) {
        if (![due, "open", "closed"].includes(state)) yield `${msats} msats for ${job} are ${state}, not ${due}`;
      }
    }
  },
};

/** These hold at every moment. */
export const MONEY_ALWAYS: Record<string, Invariant> = {
  *"unpaid run"({ runs, allowance }) {
    const free = new Set<string>();
    for (const { job, script, payment, paidAtStart, paidAfterAsking } of runs) {
      const { price = 0, extra = 0, text } = script;
      const first = payment === "before" ? price : 0;
      if (paidAtStart < first) free.add(job);
      const due = (paidAtStart < first ? 0 : first) + extra;
      if (paidAfterAsking !== undefined && paidAfterAsking < due)
        yield `${text} went on with ${paidAfterAsking} of ${due}`;
    }
    if (free.size > allowance) yield `${free.size} priced jobs ran for free, and the allowance is ${allowance}`;
  },

  *"asked twice"({ customer }) {
    for (const { spec, bills } of customer.orders.values()) {
      const asked = bills.reduce((sum, { msats }) => sum + msats, 0);
      if (asked > (spec.price ?? 0) + (spec.extra ?? 0)) yield `${spec.text} was invoiced for ${asked} msats`;
    }
  },

  *"paid twice"({ bank }) {
    yield* bank.repeats;
  },

  async *overspent(world) {
    for (const job of new Set(world.bank.payments.filter(({ from }) => from !== "customer").map(jobOf))) {
      const [parent = ""] = (await recordOf(world, job))?.origin?.ancestors ?? [];
      const { text, buys } = world.customer.orders.get(parent)?.spec ?? {};
      const spent = paidFor(world.bank, job);
      if (spent > (buys?.budget ?? 0)) yield `${text} spent ${spent} of a budget of ${buys?.budget}`;
    }
  },
};

async function hasResult(world: World, job: string) {
  const order = world.customer.orders.get(job);
  if (order) return order.outcomes.some(({ type }) => type === "result");
  const state = (await recordOf(world, job))?.state;
  return state?.name === "finished" && state.outcome === "result";
}
