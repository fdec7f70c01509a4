import { type Clock, MINUTE } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import type { PaymentView } from "../pool/admin/admin.js";
import type { RemotePool } from "../pool/grpc/remote-pool.js";
import { Budget } from "../wallet/budget.js";
import { invoiceFromAddress, LightningAddressError, type LnurlFetch } from "../wallet/lightning-address.js";
import { Payer, PaymentError } from "../wallet/payer.js";
import type { Wallet } from "../wallet/wallet.js";
import { eachPayment } from "./earnings.js";

/** A payment whose outcome is still unknown then is looked up by the next run. */
const PAYMENT_TIMEOUT = MINUTE;

export interface RefundDeps {
  pool: Pick<RemotePool, "admin" | "refunds">;
  wallet: Wallet;
  fetch: LnurlFetch;
  clock: Clock;
}

export interface RefundSelection {
  /** The start of an id, in lower case. */
  job?: string;
  to?: string;
  dryRun?: boolean;
}

export interface RefundResult extends Pick<PaymentView, "job" | "hash" | "customer" | "msats"> {
  /** After "unknown" the money may have gone. */
  state: "refunded" | "owed" | "unknown";
  /** Absent if an earlier run chose it. */
  address?: string;
  error?: string;
}

/** Pays a wallet's debts one by one. One that cannot be paid does not hold up the rest. */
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
    const refund = await refundOne(deps, selection, debt);
    report(`Job ${debt.job.slice(0, 12)}: ${refund.error ?? `${debt.msats} msats ${refund.state}.`}`);
    refunds.push(refund);
  }
  return refunds;
}

async function refundOne(deps: RefundDeps, { to, dryRun }: RefundSelection, debt: PaymentView): Promise<RefundResult> {
  const { pool, wallet, clock } = deps;
  const { job, hash, customer, msats } = debt;
  const refund: RefundResult = { job, hash, customer, msats, state: "owed" };
  const impatient = new AbortController();
  const cancel = clock.after(PAYMENT_TIMEOUT, () => impatient.abort());
  try {
    // An attempt that an earlier run began is followed to its end, and needs no address.
    const begun = await pool.refunds.find(hash);
    if (begun) refund.state = "unknown";
    else refund.address = to ?? (await addressOf(deps, debt));
    if (dryRun) return refund;
    const invoice = refund.address === undefined ? undefined : await invoiceFromAddress(refund.address, msats, deps);
    const bill = { purpose: hash, bolt11: invoice?.bolt11 ?? "", msats, budget: new Budget(msats) };
    await new Payer({ wallet, attempts: pool.refunds, clock }).pay(bill, impatient.signal);
    refund.state = "refunded";
    await pool.refunds.settle(hash);
    return refund;
  } catch (error) {
    if (error instanceof PaymentError) refund.state = error.fault === "unknown" ? "unknown" : "owed";
    else if (!(error instanceof SetupError || error instanceof LightningAddressError)) throw error;
    return { ...refund, error: error.message };
  } finally {
    cancel();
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
