import { PlayBank } from "../../src/testing/play-wallet/index.js";
import type { InvoiceParams } from "../../src/wallet/wallet.js";

/** How a job is sold, and what its customer does about it. */
export interface Pricing {
  runner: "slow-echo" | "after" | "trial";
  price: number;
  /** A further amount that the runner asks for during the run. */
  extra?: number;
  /** Whether the run ends in an error. */
  fails?: boolean;
  /** What the customer does about each invoice, in this order. */
  steps: ("pay" | "cancel")[];
  /** The error with which the job may legitimately end. */
  error?: RegExp;
}

const NEVER_PAID = 20_000;

export const FREE: Pricing = { runner: "slow-echo", price: 0, steps: [] };

export const SALES: Pricing[] = [
  { runner: "slow-echo", price: NEVER_PAID, steps: [], error: /invoice expired unpaid/ },
  { runner: "slow-echo", price: 5000, steps: ["pay"] },
  { runner: "after", price: 6000, steps: ["pay"] },
  // A run fails if the wallet gives it no invoice.
  { runner: "slow-echo", price: 7000, extra: 1000, steps: ["pay"], error: /The job failed/ },
  {
    runner: "slow-echo",
    price: 12_000,
    extra: 2000,
    fails: true,
    steps: ["pay"],
    error: /Out of order|The job failed/,
  },
  { runner: "trial", price: 9000, steps: ["pay"] },
  { runner: "slow-echo", price: 10_000, steps: ["cancel", "pay"], error: /cancelled by its customer/ },
  { runner: "slow-echo", price: 11_000, steps: ["pay", "cancel"], error: /cancelled by its customer/ },
];

/** A bank that makes the invoices that nobody will pay expire at once, so that the run need not wait for them. */
export class QuickExpiryBank extends PlayBank {
  override issue(to: string, order: InvoiceParams) {
    return super.issue(to, order.msats === NEVER_PAID ? { ...order, ttl: 1 } : order);
  }
}
