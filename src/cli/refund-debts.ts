import type { Clock } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import type { PaymentView } from "../pool/admin/admin.js";
import type { RemotePool } from "../pool/grpc/remote-pool.js";
import { type Debt, JobRefund, REFUND_CONCURRENCY, type RefundResult } from "../pool/payments/job-refund.js";
import type { LnurlFetch } from "../wallet/lightning-address.js";
import type { Nip47Wallet } from "../wallet/nip47-wallet.js";
import { type RefundOrder, type RefundOutcome, sendRefund } from "../wallet/send-refund.js";
import { eachPayment } from "./earnings.js";

export interface RefundDeps {
  pool: Pick<RemotePool, "admin" | "refunds">;
  wallet: Nip47Wallet;
  fetch: LnurlFetch;
  clock: Clock;
}

/** Which debts to pay, and how. */
export interface RefundSelection {
  /** A job's id or a prefix of it, in lower case. Without it, all the wallet's debts are paid. */
  job?: string;
  to?: string;
  /** Includes the debts of payments that another wallet received. */
  anyWallet?: boolean;
  dryRun?: boolean;
}

/** Pays a wallet's debts, a few jobs at a time. A debt that cannot be paid does not stop the others. */
export async function refundDebts(
  { pool, wallet, fetch, clock }: RefundDeps,
  { job, anyWallet, ...options }: RefundSelection,
  report: (line: string) => void,
): Promise<RefundResult[]> {
  const all = await debtsOf(pool, job);
  const debts = all.filter((debt) => anyWallet || debt.wallet === wallet.id);
  if (debts.length < all.length) {
    report(
      `Payments that another wallet owes: ${all.length - debts.length}. Run this again with the NWC that took them, ` +
        "or add --any-wallet to pay them from this one.",
    );
  }
  if (job && debts.length === 0) throw new SetupError(`This wallet owes nothing for a job ${job}.`);

  const send = (order: RefundOrder): Promise<RefundOutcome> => sendRefund(order, { wallet, clock });
  const deps = { refunds: pool.refunds, wallet: wallet.id, send, fetch, clock };
  const results = new Map<string, RefundResult[]>(debts.map((debt) => [debt.job, []]));
  const queue = results.entries();
  const work = async (): Promise<void> => {
    for (const [id, done] of queue) {
      const ofJob = debts.filter((debt) => debt.job === id);
      for (const result of await new JobRefund(ofJob, deps).run(options)) {
        if (result.state === "owed" && !result.address) result.error ??= noDestination(result);
        report(`Job ${id.slice(0, 12)}: ${result.error ?? `${result.msats} msats ${result.state}.`}`);
        done.push(result);
      }
    }
  };
  // The caller closes the wallet after an error, so the payments under way end first.
  for (const worker of await Promise.allSettled(Array.from({ length: REFUND_CONCURRENCY }, work))) {
    if (worker.status === "rejected") throw worker.reason;
  }
  return [...results.values()].flat();
}

/** Marks a job's debts as refunded, and pays nothing. */
export async function settleDebts(pool: RefundDeps["pool"], job: string): Promise<RefundResult[]> {
  const debts = await debtsOf(pool, job);
  const id = debts[0]?.job;
  if (!id) throw new SetupError(`Nothing is owed for a job ${job}.`);
  const payments = debts.map(({ hash }) => hash);
  await pool.refunds.settleByHand(id, payments);
  return debts.map(({ hash, customer, msats }) => ({ job: id, hash, customer, msats, state: "refunded" }));
}

/** Returns all debts, or those of the one job whose id starts with `prefix`. */
async function debtsOf({ admin }: RefundDeps["pool"], prefix = ""): Promise<PaymentView[]> {
  const debts: PaymentView[] = [];
  for await (const debt of eachPayment(admin, { state: "owed" })) if (debt.job.startsWith(prefix)) debts.push(debt);
  if (prefix && new Set(debts.map(({ job }) => job)).size > 1) {
    throw new SetupError(`Several jobs start with ${prefix}. Give more of the id.`);
  }
  return debts;
}

function noDestination({ customer, job }: Debt): string {
  return (
    `The pool's relays have no claim from ${customer}, and no profile with a Lightning address. If you know one, run: ` +
    `openagents refund ${job.slice(0, 12)} --to ADDRESS`
  );
}
