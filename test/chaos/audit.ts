import { DAY } from "../../src/base/clock.js";
import type { PlayBank } from "../../src/testing/play-wallet/index.js";
import { jobOf } from "../simulation/world/wallet.js";
import type { Pricing } from "./pricing.js";

export interface Sale {
  pricing: Pricing;
  customer: string;
  /** The sum of its invoices. */
  asked: number;
  hasResult: boolean;
}

export interface Evidence {
  sales: Map<string, Sale>;
  payments: PlayBank["payments"];
  /** What `openagents earnings --csv` printed. */
  csv: string;
  /** All that the nodes wrote. */
  lines: string[];
}

/** Holds the pool's ledger and the nodes' runs against the bank. */
export function audit({ sales, payments, csv, lines }: Evidence) {
  const [names = [], ...rows] = csv.split("\n").map((row) => row.replaceAll('"', "").split(","));
  const booked = rows.map((row) => Object.fromEntries(names.map((name, index) => [name, row[index]])));
  const inLedger = new Set(booked.map(({ hash, job, msats }) => `${hash} ${job} ${msats}`));
  const inWallet = new Set(payments.map((one) => `${one.invoice.hash} ${jobOf(one)} ${one.invoice.msats}`));
  const lacking = (some: Set<string>, others: Set<string>) => [...some].filter((line) => !others.has(line)).length;
  return {
    "payments misbooked": lacking(inLedger, inWallet) + lacking(inWallet, inLedger),
    "debts wrong": booked.filter(({ job, state }) => state !== (sales.get(job)?.hasResult ? "earned" : "owed")).length,
    "invoiced twice": [...sales.values()].filter(({ asked, pricing }) => asked > pricing.price + (pricing.extra ?? 0))
      .length,
    "run unpaid": countUnpaid(sales, payments, lines),
  };
}

/** A node writes down what is due whenever a run starts or goes on. */
function countUnpaid(sales: Evidence["sales"], payments: Evidence["payments"], lines: string[]) {
  const unpaid = new Map<string, number>();
  for (const [, job = "", due, time] of lines.join("\n").matchAll(/^due (\w+) (\d+) (\d+)$/gm)) {
    const before = payments.filter((one) => one.at <= Number(time) && jobOf(one) === job);
    if (before.reduce((sum, { invoice }) => sum + invoice.msats, 0) < Number(due)) unpaid.set(job, Number(time));
  }
  // The allowance is one job for each customer and day.
  const days = new Set([...unpaid.values()].map((time) => Math.floor(time / DAY)));
  const trials = [...unpaid.keys()]
    .flatMap((job) => sales.get(job) ?? [])
    .filter(({ pricing }) => pricing.runner === "trial");
  const customers = new Set(trials.map(({ customer }) => customer));
  return unpaid.size - Math.min(trials.length, customers.size * days.size);
}
