import { SECOND } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import type { Identity } from "../../nostr/identity.js";
import type { Store } from "../../store/store.js";
import type { StoredPayment } from "../../store/tables/payment-table.js";
import type { Transaction } from "../../store/transaction.js";
import type { Attempt } from "../../wallet/attempts.js";
import { readInvoice } from "../../wallet/invoice.js";
import { EXPIRY_GRACE } from "../../wallet/payment-proof.js";
import { REFUND_TIMEOUT, type RefundOrder, type RefundOutcome } from "../../wallet/send-refund.js";
import type { RefundNotes } from "./refund-notes.js";

/** The scope of refunds among the pool's payment attempts. */
const SCOPE = "refunds";
/** By this time, whoever was given an order has reported on it or is gone. */
export const RESEND_AFTER = REFUND_TIMEOUT + 15 * SECOND;

/** The record of a refund. Its `purpose` is the hash of its first debt. */
interface RefundAttempt extends Attempt {
  scope: string;
  /** The invoice, encrypted with the pool's key because it names the customer's wallet. */
  invoice?: string;
  sentAt?: number;
  /** Whether the invoice has been handed out more than once. */
  resent?: boolean;
}

/** What the relays remember of a debt: its latest refund, or that the operator has settled it in some other way. */
export type RefundNote = RefundAttempt | { settledAt: number };

export interface RefundLedgerDeps {
  store: Store;
  identity: Identity;
  notes: RefundNotes<RefundNote>;
}

/**
 * Records each refund before it is paid, so that a debt is paid once whoever tries and whoever dies. One refund may give
 * back several of a job's payments. Every method locks the job's payments first, which puts them all in one order.
 */
export class RefundLedger {
  readonly #store: Store;
  readonly #identity: Identity;
  readonly #notes: RefundNotes<RefundNote>;

  constructor(deps: RefundLedgerDeps) {
    this.#store = deps.store;
    this.#identity = deps.identity;
    this.#notes = deps.notes;
  }

  /**
   * Records that a wallet is about to pay this invoice for these debts. From then on the job cannot be retried, so no
   * customer gets both the refund and the result. Throws a SetupError if the invoice must not be paid.
   */
  async begin(job: string, payments: string[], bolt11: string, wallet: string): Promise<RefundOrder> {
    const { hash, msats, expiresAt } = readInvoice(bolt11);
    const [purpose = ""] = payments;
    const invoice = this.#identity.encrypt(this.#identity.pubkey, bolt11, "nip44");
    const notes = await this.#notes.find(payments);
    const refusal = await this.#store.write(async (tx) => {
      const debts = (await tx.payments.lockOfJob(job)).filter((one) => payments.includes(one.hash));
      const owed = debts.reduce((sum, debt) => sum + (debt.state === "owed" ? debt.msats : Number.NaN), 0);
      if (owed !== msats) return "That is not owed any more: the job may have been retried, or refunded.";
      for (const debt of debts) if (await attemptFor(tx, debt)) return "Another refund of it is under way.";
      if (await recoverRefunds(tx, debts, notes, hash)) {
        return "A refund of it was begun before a backup was restored. The next try looks that one up, if need be.";
      }
      const attempt = { scope: SCOPE, purpose, hash, msats, expiresAt, walletId: wallet, invoice, sentAt: tx.now };
      if ((await tx.payments.find(hash)) || !(await add(tx, attempt))) return "That invoice has been used before.";
      const notedAt = await this.#notes.save(tx, job, debts, attempt);
      for (const debt of debts) await tx.payments.update({ ...debt, refunding: true, refund: hash, notedAt });
      return undefined;
    });
    if (refusal) throw new SetupError(refusal);
    return { hash, msats, expiresAt, bolt11, resumed: false, payments };
  }

  /**
   * Returns an order for each of a job's refunds whose outcome is unknown. Once its last order is old, it has the same
   * invoice again: an invoice can be paid only once, so that is safe where a new one would not be. The payments in
   * `recover` are first looked up in the relays' notes, for refunds that a restore has lost.
   */
  async resume(job: string, wallet: string, recover?: string[]): Promise<(RefundOrder & { wallet: string })[]> {
    const notes = recover?.length ? await this.#notes.find(recover) : undefined;
    return this.#store.write(async (tx) => {
      if (notes?.size) {
        const idle = (await tx.payments.lockOfJob(job)).filter(
          ({ state, refunding }) => state === "owed" && !refunding,
        );
        await recoverRefunds(tx, idle, notes);
      }
      const orders = [];
      for (const { attempt, debts } of await openRefunds(tx, job)) {
        const { hash, msats, expiresAt, walletId, invoice, sentAt = 0 } = attempt;
        const resend = invoice && walletId === wallet && !isRecent(sentAt, tx.now);
        if (resend) await save(tx, { ...attempt, sentAt: tx.now, resent: true });
        const bolt11 = resend ? this.#identity.decrypt(this.#identity.pubkey, invoice) : "";
        const payments = debts.map((debt) => debt.hash);
        orders.push({ hash, msats, expiresAt, bolt11, resumed: true, payments, wallet: walletId });
      }
      return orders;
    });
  }

  /** Records how an order turned out, and returns the state that its debts are in. */
  end(job: string, hash: string, outcome: RefundOutcome): Promise<"refunded" | "owed" | "unknown"> {
    return this.#store.write(async (tx) => {
      const { attempt, debts = [] } = (await openRefunds(tx, job)).find((one) => one.attempt.hash === hash) ?? {};
      if (!attempt) return outcome.state === "paid" ? "refunded" : "owed";
      if (outcome.state === "paid") {
        const { feeMsats } = outcome;
        await save(tx, { ...attempt, invoice: undefined, ending: { state: "paid", feeMsats } });
        for (const debt of debts) {
          // After a restore, a refund's debts may come back one by one. Its fee is booked with the first.
          const refundFee = debt === debts[0] && attempt.ending?.state !== "paid" ? feeMsats : 0;
          await tx.payments.update({ ...debt, state: "refunded", refundedAt: tx.now, refundFee });
        }
        return "refunded";
      }
      // If an invoice was handed out twice, one holder's failure says nothing of the other's payment.
      const payable = attempt.resent && tx.now < attempt.expiresAt + EXPIRY_GRACE;
      if (outcome.state === "unknown" || payable) return "unknown";
      // The wallet's own words are left out, since they may name the customer's wallet.
      await save(tx, {
        ...attempt,
        invoice: undefined,
        ending: { state: "failed", reason: "The wallet did not pay." },
      });
      for (const debt of debts) await tx.payments.update({ ...debt, refunding: undefined, refund: undefined });
      return "owed";
    });
  }

  /** Marks debts as refunded without paying them, because the operator has settled them in some other way. */
  async settleByHand(job: string, payments: string[]): Promise<void> {
    const refusal = await this.#store.write(async (tx) => {
      const recent = (await openRefunds(tx, job)).some(({ attempt }) => isRecent(attempt.sentAt ?? 0, tx.now));
      if (recent) return "A refund of it is under way. Wait a minute for its outcome.";
      for (const debt of await tx.payments.lockOfJob(job)) {
        if (debt.state !== "owed" || !payments.includes(debt.hash)) continue;
        await markSettled(tx, debt, tx.now);
        await this.#notes.save(tx, job, [debt], { settledAt: tx.now });
      }
      return undefined;
    });
    if (refusal) throw new SetupError(refusal);
  }
}

/**
 * Puts back the refunds of these debts that only the relays remember, as ones whose outcome is unknown. Returns whether
 * there were any. The invoice that is about to be paid is left out, since no invoice can be paid twice.
 */
async function recoverRefunds(
  tx: Transaction,
  debts: StoredPayment[],
  notes: Map<string, RefundNote>,
  aboutToPay?: string,
): Promise<boolean> {
  let recovered = false;
  for (const debt of debts) {
    const note = notes.get(debt.hash);
    if (note && "settledAt" in note) {
      await markSettled(tx, debt, note.settledAt);
      recovered = true;
      continue;
    }
    if (!note || note.hash === aboutToPay) continue;
    await tx.attempts.add(note.hash, keyOf(note.purpose), JSON.stringify(note));
    const stored: Partial<RefundAttempt> = JSON.parse((await tx.attempts.lock(note.hash)) ?? "{}");
    if (!stored.hash || stored.ending?.state === "failed") continue;
    await tx.payments.update({ ...debt, refunding: true, refund: note.hash });
    recovered = true;
  }
  return recovered;
}

function markSettled(tx: Transaction, debt: StoredPayment, refundedAt: number): Promise<void> {
  return tx.payments.update({ ...debt, state: "refunded", refunding: true, refundedAt });
}

/** Locks a job's payments, and returns the refunds that have begun for those that are still owed. */
async function openRefunds(
  tx: Transaction,
  job: string,
): Promise<{ attempt: RefundAttempt; debts: StoredPayment[] }[]> {
  const refunds = new Map<string, { attempt: RefundAttempt; debts: StoredPayment[] }>();
  for (const debt of await tx.payments.lockOfJob(job)) {
    const attempt = debt.state === "owed" && (await attemptFor(tx, debt));
    if (attempt) refunds.set(attempt.hash, { attempt, debts: [...(refunds.get(attempt.hash)?.debts ?? []), debt] });
  }
  return [...refunds.values()];
}

/** Returns the debt's refund that has not failed. One that version 0.1.0 began is found only by its purpose. */
async function attemptFor(tx: Transaction, { hash, refund }: StoredPayment): Promise<RefundAttempt | undefined> {
  const record = await (refund ? tx.attempts.lock(refund) : tx.attempts.forPurpose(keyOf(hash)));
  return record ? JSON.parse(record) : undefined;
}

/** Stores a new attempt. An invoice whose refund has failed may be tried again, since its customer may be gone. */
async function add(tx: Transaction, attempt: RefundAttempt): Promise<boolean> {
  if (await tx.attempts.add(attempt.hash, keyOf(attempt.purpose), JSON.stringify(attempt))) return true;
  const earlier: Partial<RefundAttempt> = JSON.parse((await tx.attempts.lock(attempt.hash)) ?? "{}");
  if (earlier.scope !== SCOPE || earlier.ending?.state !== "failed") return false;
  await save(tx, attempt);
  return true;
}

function save(tx: Transaction, attempt: RefundAttempt): Promise<void> {
  const purpose = attempt.ending?.state === "failed" ? null : keyOf(attempt.purpose);
  return tx.attempts.update(attempt.hash, purpose, JSON.stringify(attempt));
}

function keyOf(purpose: string): string {
  return JSON.stringify([SCOPE, purpose]);
}

/** Whether an order may still be under way. One that is dated far in the future was sent before the clock stepped back. */
function isRecent(sentAt: number, now: number): boolean {
  return Math.abs(now - sentAt) < RESEND_AFTER;
}
