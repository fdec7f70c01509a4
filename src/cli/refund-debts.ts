import { type Clock, MINUTE } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { withTimeout } from "../base/timeout.js";
import type { PaymentView } from "../pool/admin/admin.js";
import type { RemotePool } from "../pool/grpc/remote-pool.js";
import { Budget } from "../wallet/budget.js";
import { invoiceFromAddress, LightningAddressError, type LnurlFetch } from "../wallet/lightning-address.js";
import { Payer, PaymentError } from "../wallet/payer.js";
import type { Wallet } from "../wallet/wallet.js";
import { eachPayment } from "./earnings.js";

/** How long one refund may take. If its outcome is still unknown then, the next run of the command looks it up. */
const PAYMENT_TIMEOUT = MINUTE;

export interface RefundDeps {
  pool: Pick<RemotePool, "admin" | "refunds">;
  wallet: Wallet;
  fetch: LnurlFetch;
  clock: Clock;
}

/** Which debts to pay, and how. */
export interface RefundSelection {
  /** A job's id or a prefix of it, in lower case. Without it, all the wallet's debts are paid. */
  job?: string;
  to?: string;
  dryRun?: boolean;
}

export interface RefundResult extends Pick<PaymentView, "job" | "hash" | "customer" | "msats"> {
  /** "unknown" means that the payment was sent and may have gone through. */
  state: "refunded" | "owed" | "unknown";
  /** The customer's Lightning address. Absent if an earlier run of the command began the payment. */
  address?: string;
  error?: string;
}

/** Pays a wallet's debts one at a time. A debt that cannot be paid does not stop the others. */
export async function refundDebts(
  deps: RefundDeps,
  selection: RefundSelection,
  report: (line: string) => void,
): Promise<RefundResult[]> {
  const { job = "" } = selection;
  const all: PaymentView[] = [];
  for await (const debt of eachPayment(deps.pool.admin, { state: "owed" }))
    if (debt.job.startsWith(job)) all.push(debt);
  const debts = all.filter(({ wallet }) => wallet === deps.wallet.id);
  if (debts.length < all.length)
    report(
      `Payments that another wallet owes: ${all.length - debts.length}. Run this again with the NWC that took them.`,
    );
  const jobs = new Set(debts.map((debt) => debt.job));
  if (job && jobs.size === 0) throw new SetupError(`This wallet owes nothing for a job ${job}.`);
  if (job && jobs.size > 1) throw new SetupError(`Several jobs start with ${job}. Give more of the id.`);

  const refunds: RefundResult[] = [];
  for (const debt of debts) {
    const refund = await withTimeout(deps.clock, PAYMENT_TIMEOUT, (signal) => refundOne(deps, selection, debt, signal));
    report(`Job ${debt.job.slice(0, 12)}: ${refund.error ?? `${debt.msats} msats ${refund.state}.`}`);
    refunds.push(refund);
  }
  return refunds;
}

async function refundOne(
  deps: RefundDeps,
  { to, dryRun }: RefundSelection,
  debt: PaymentView,
  signal: AbortSignal,
): Promise<RefundResult> {
  const { pool, wallet, clock } = deps;
  const { job, hash, customer, msats } = debt;
  const refund: RefundResult = { job, hash, customer, msats, state: "owed" };
  try {
    // If an earlier run began a payment, the payer only finds out how it ended, and no address is needed.
    const begun = await pool.refunds.find(hash);
    if (begun) refund.state = "unknown";
    else refund.address = to ?? (await addressOf(deps, debt));
    if (dryRun) return refund;
    const invoice = refund.address === undefined ? undefined : await invoiceFromAddress(refund.address, msats, deps);
    const request = { purpose: hash, bolt11: invoice?.bolt11 ?? "", msats, budget: new Budget(msats) };
    await new Payer({ wallet, attempts: pool.refunds, clock }).pay(request, signal);
    refund.state = "refunded";
    await pool.refunds.settle(hash);
    return refund;
  } catch (error) {
    if (error instanceof PaymentError) refund.state = error.fault === "unknown" ? "unknown" : "owed";
    else if (!(error instanceof SetupError || error instanceof LightningAddressError)) throw error;
    return { ...refund, error: error.message };
  }
}

async function addressOf({ pool }: RefundDeps, { customer, job }: PaymentView): Promise<string> {
  const address = await pool.refunds.addressOf(customer);
  if (address) return address;
  throw new SetupError(
    `The pool's relays gave no profile of ${customer} with a Lightning address. If you know one, run: ` +
      `openagents refund ${job.slice(0, 12)} --to ADDRESS`,
  );
}
