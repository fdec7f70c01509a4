import { DAY } from "../../../src/base/clock.js";
import { refundClaimEvent } from "../../../src/nip90/refund.js";
import type { Identity } from "../../../src/nostr/identity.js";
import type { PlayBank } from "../../../src/testing/play-wallet/index.js";
import type { LnurlFetch } from "../../../src/wallet/lightning-address.js";
import { isRefund, jobOf } from "./wallet.js";

export type Destination = "invoice" | "address";

/** The payments for jobs, and those that gave money back. */
export const salesOf = ({ payments }: Pick<PlayBank, "payments">) => payments.filter((one) => !isRefund(one));
export const refundsOf = ({ payments }: Pick<PlayBank, "payments">) => payments.filter(isRefund);

export const totalFor = (payments: PlayBank["payments"], job: string) =>
  payments.reduce((sum, one) => sum + (jobOf(one) === job ? one.invoice.msats : 0), 0);

export function refundInvoice(bank: PlayBank, job: string, msats: number, account = "customer") {
  bank.deposit(account);
  return bank.issue(account, { msats, description: `Refund of job ${job}`, ttl: 7 * DAY }).bolt11;
}

/** A Lightning address that `addressesAt` serves. Its invoices name the job. */
export const refundAddress = (job: string, account = "customer", host = "wallet") =>
  `${account}.${job}@${host}.invalid`;

/** Answers for every `refundAddress`, without a network. */
export function addressesAt(bank: PlayBank): LnurlFetch {
  return async (text) => {
    const url = new URL(text);
    const [account, job = ""] = url.pathname.split("/").at(-1)?.split(".") ?? [];
    const msats = Number(url.searchParams.get("amount"));
    const offer = { tag: "payRequest", callback: text, minSendable: 1000, maxSendable: 10 ** 9, metadata: "[]" };
    return Response.json(msats ? { pr: refundInvoice(bank, job, msats, account) } : offer);
  };
}

export function signClaim(author: Identity, provider: string, job: string, to: string, now: number, encrypted = true) {
  const content = encrypted ? author.encrypt(provider, to, "nip44") : to;
  return author.sign(refundClaimEvent({ job, provider, content, encrypted }, now));
}
