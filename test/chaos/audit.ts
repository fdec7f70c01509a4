import { DAY } from "../../src/base/clock.js";
import type { PlayBank } from "../../src/testing/play-wallet/index.js";
import { refundsOf, salesOf } from "../simulation/world/refunds.js";
import { jobOf } from "../simulation/world/wallet.js";
import type { Pricing } from "./pricing.js";

export interface Sale {
  pricing: Pricing;
  customer: string;
  /** The sum of the job's invoices. */
  asked: number;
  hasResult: boolean;
  /** Whether its refund waits for the operator. */
  manual: boolean;
  /**
   * Whether its request was deleted, and only some relays have its result. A restored pool cannot tell if the customer
   * reads one of those, so it may leave the payment owed, for the operator to judge.
   */
  doubtful?: boolean;
}

export interface Evidence {
  sales: Map<string, Sale>;
  payments: PlayBank["payments"];
  /** By how much the seller's balance has grown, in millisats. */
  gain: number;
  /** What `openagents earnings --csv` printed. */
  csv: string;
  /** Every line that the nodes printed. */
  lines: string[];
  /** How often a backup was restored. Each time, the pool forgets who has had a free job since. */
  restores?: number;
}

/** Compares the pool's ledger and the nodes' runs with the bank's records, and returns the jobs with each kind of mismatch. */
export function audit({ sales, gain, csv, lines, restores = 0, ...bank }: Evidence) {
  const [payments, refunds] = [salesOf(bank), refundsOf(bank)];
  const [names = [], ...rows] = csv.split("\n").map((row) => row.replaceAll('"', "").split(","));
  const booked = rows.map((row) => Object.fromEntries(names.map((name, index) => [name, row[index]])));
  const inLedger = new Set(booked.map(({ hash, job, msats }) => `${hash} ${job} ${msats}`));
  const inWallet = new Set(payments.map((one) => `${one.invoice.hash} ${jobOf(one)} ${one.invoice.msats}`));
  const lacking = (some: Set<string>, others: Set<string>) =>
    [...some].filter((line) => !others.has(line)).map((line) => String(line.split(" ")[1]));
  const sum = (rows: typeof booked) => rows.reduce((total, { msats }) => total + Number(msats), 0);
  const refunded = booked.filter(({ state }) => state === "refunded");
  const fees = refunds.reduce((total, { feeMsats }) => total + feeMsats, 0);
  const gap = sum(booked) - sum(refunded) - fees - gain;
  const jobsWhere = (holds: (sale: Sale, job: string) => boolean) =>
    [...sales].flatMap(([job, sale]) => (holds(sale, job) ? job : []));
  const [paid, returned] = [totalsByJob(payments), totalsByJob(refunds)];
  const isUnsettled = ({ hasResult }: Sale, job: string) => returned(job) !== (hasResult ? 0 : paid(job));
  return {
    "payments misbooked": [...lacking(inLedger, inWallet), ...lacking(inWallet, inLedger)],
    "refunds misbooked": jobsWhere((_, id) => sum(refunded.filter(({ job }) => job === id)) !== returned(id)),
    "balances wrong": gap === 0 ? [] : [`the ledger is ${gap} msats above the wallet`],
    "debts wrong": booked
      .filter(({ job, state }) => !rightStates(sales.get(job), restores).test(state))
      .map(({ job }) => String(job)),
    "not refunded by a node": jobsWhere((sale, job) => !sale.manual && isUnsettled(sale, job)),
    "not refunded by the operator": jobsWhere((sale, job) => sale.manual && isUnsettled(sale, job)),
    "invoiced twice": jobsWhere(({ asked, pricing }) => asked > pricing.price + (pricing.extra ?? 0)),
    "run unpaid": findUnpaid(sales, payments, lines, restores),
  };
}

function rightStates(sale: Sale | undefined, restores: number) {
  if (!sale?.hasResult) return /owed|refunded/;
  return sale.doubtful && restores > 0 ? /earned|owed/ : /earned/;
}

/** Sums in one pass, because the relays and the wallet run in this process and answer nothing during an audit. */
function totalsByJob(payments: Evidence["payments"]) {
  const totals = new Map<string, number>();
  for (const one of payments) totals.set(jobOf(one), (totals.get(jobOf(one)) ?? 0) + one.invoice.msats);
  return (job: string) => totals.get(job) ?? 0;
}

/**
 * Returns the jobs that ran before they were paid for. A node prints the amount due whenever a run starts or resumes.
 */
function findUnpaid(sales: Evidence["sales"], payments: Evidence["payments"], lines: string[], restores: number) {
  const unpaid = new Map<string, number>();
  const byJob = new Map<string, Evidence["payments"]>();
  for (const one of payments) byJob.set(jobOf(one), [...(byJob.get(jobOf(one)) ?? []), one]);
  for (const [, job = "", due, time] of lines.join("\n").matchAll(/^due (\w+) (\d+) (\d+)$/gm)) {
    const before = (byJob.get(job) ?? []).filter(({ at }) => at <= Number(time));
    if (before.reduce((sum, { invoice }) => sum + invoice.msats, 0) < Number(due)) unpaid.set(job, Number(time));
  }
  // The "trial" runner gives each customer one free job a day.
  const days = new Set([...unpaid.values()].map((time) => Math.floor(time / DAY)));
  const trials = [...unpaid.keys()].filter((job) => sales.get(job)?.pricing.runner === "trial");
  const customers = new Set(trials.map((job) => sales.get(job)?.customer));
  const free = trials.slice(0, customers.size * (days.size + restores));
  return [...unpaid.keys()].filter((job) => !free.includes(job));
}
