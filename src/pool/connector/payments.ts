import { messageOf } from "../../base/errors.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import type { Job } from "../../nip90/job.js";
import { refundClaimEvent } from "../../nip90/refund.js";
import { isHex32 } from "../../nostr/event.js";
import type { Caller, ConnectorHandlers } from "../../rpc/connector.js";
import { RpcError } from "../../rpc/rpc-error.js";
import type { JobRecord } from "../../store/tables/job-record.js";
import { currentClaim } from "../../store/tables/job-record.js";
import type { OutgoingRequest } from "../../store/tables/outgoing-request-table.js";
import { roundDownToSats, roundUpToSats } from "../../wallet/sats.js";
import type { Wallet } from "../../wallet/wallet.js";
import type { SellerInvoice } from "../jobs/commands.js";
import { isUnpaid } from "../payments/payment-ledger.js";
import type { PollingNodeWallets } from "../payments/polling-node-wallets.js";
import { StoredAttempts } from "../payments/stored-attempts.js";
import { payInvoices } from "./pay-invoices.js";
import type { RequestHandlerDeps } from "./requests.js";
import { applyReport, findServedJob, notClaimedError } from "./work.js";

export interface PaymentHandlerDeps extends RequestHandlerDeps {
  log: Logger;
  wallets: PollingNodeWallets;
}

type JobCall = "completeJob" | "getJob";
type PaymentCall =
  "requestPayment" | "waitForPayments" | "payJob" | "claimRefund" | `${"find" | "begin" | "end"}Attempt`;

/**
 * The payment calls. It also wraps the two job calls that do more when a node sends its wallet in the `nwc` header.
 */
export function paymentHandlers(
  deps: PaymentHandlerDeps,
  plain: Pick<ConnectorHandlers, JobCall>,
): Pick<ConnectorHandlers, JobCall | PaymentCall> {
  const { store, wallets, polling } = deps;

  function walletOf({ metadata }: Caller): Wallet {
    const url = metadata("nwc");
    if (url) return wallets.of(url);
    throw new RpcError("FAILED_PRECONDITION", "This call needs a wallet. Send its URL in the nwc header.");
  }

  async function invoiceFor(job: Job, msats: number, caller: Caller): Promise<SellerInvoice> {
    const wallet = walletOf(caller);
    const terms = { msats, ttl: TIMING.requestTtl, description: `NIP-90 job ${job.id}` };
    const invoice = await wallet.makeInvoice(terms, caller.signal).catch((error: unknown) => {
      throw new RpcError("UNAVAILABLE", `The wallet gave no invoice: ${messageOf(error)}`);
    });
    return { ...invoice, wallet: wallet.id };
  }

  async function requestOf(job: string, { node }: Caller): Promise<OutgoingRequest> {
    const [request] = isHex32(job) ? await store.read((tables) => tables.outgoingRequests.find([job])) : [];
    if (request?.node === node) return request;
    throw new RpcError("PERMISSION_DENIED", "Only the node that asked for a job can pay for it.");
  }

  async function attemptsFor(job: string, caller: Caller): Promise<StoredAttempts> {
    await requestOf(job, caller);
    return new StoredAttempts(store, job);
  }

  async function pay(job: string, msats: number, caller: Caller, hasRead?: (result: string) => boolean): Promise<void> {
    await payInvoices(
      deps,
      job,
      msats,
      { wallet: walletOf(caller), attempts: await attemptsFor(job, caller) },
      caller.signal,
      hasRead,
    );
  }

  return {
    async completeJob(request, caller) {
      const served =
        caller.metadata("nwc") && (await findServedJob(deps, caller.node, request.jobId).catch(() => undefined));
      // A late result is dropped, and needs no invoice.
      if (!served || currentClaim(served.record)?.token !== caller.node) return plain.completeJob(request, caller);
      const { job, record } = served;
      const left = unbilledBid(job, record);
      // Nodes on the OpenAgents SDKs never retry this call, so deliver the result even if the wallet fails.
      const invoice =
        left > 0
          ? await invoiceFor(job, left, caller).catch(
              (error: Error) => void deps.log.warn({ job: job.id }, `A result will be billed later. ${error.message}`),
            )
          : undefined;
      const unbilled = left > 0 && !invoice ? { wallet: walletOf(caller).id, msats: left } : undefined;
      return applyReport(deps, caller.node, job.id, { type: "complete", text: request.output, invoice, unbilled });
    },

    async requestPayment({ jobId, payment }, caller) {
      const { job, record } = await findServedJob(deps, caller.node, jobId);
      const left = unbilledBid(job, record);
      const msats = Math.min(roundUpToSats(payment?.amount || left), left);
      if (payment) checkUnit(payment.currency, payment.protocol);
      if (msats <= 0) return { status: false };
      const total = (record.account?.billed ?? 0) + msats;
      const billed = await polling.report(caller.node, jobId, {
        type: "bill",
        invoice: await invoiceFor(job, msats, caller),
        amount: total,
      });
      if (billed) return { status: billed.account?.billed === total };
      throw notClaimedError(jobId);
    },

    /** Returns `status: true` while an invoice of the job is unpaid. */
    async waitForPayments({ jobId }, caller) {
      if (caller.metadata("nwc")) walletOf(caller);
      await findServedJob(deps, caller.node, jobId);
      const payments = await store.read((tables) => tables.payments.ofJob(jobId));
      return { status: payments.some((payment) => isUnpaid(payment) && !payment.superseded) };
    },

    async payJob({ jobId, amount, currency, protocol }, caller) {
      checkUnit(currency, protocol);
      await pay(jobId, amount, caller);
      return plain.getJob({ jobId }, caller);
    },

    async getJob(request, caller) {
      const { jobId, streamPayment, streamPaymentCurrency, streamPaymentProtocol } = request;
      if (!streamPayment) return plain.getJob(request, caller);
      checkUnit(streamPaymentCurrency, streamPaymentProtocol);
      await pay(jobId, streamPayment, caller, () => false);
      const job = await plain.getJob(request, caller);
      await pay(jobId, streamPayment, caller, (id) => (job.results ?? []).some(({ result }) => result?.id === id));
      return job;
    },

    async claimRefund({ job, invoice }, caller) {
      const { identity, publisher, clock } = deps;
      const { provider = identity.pubkey } = await requestOf(job, caller);
      const content = identity.encrypt(provider, invoice, "nip44");
      const claim = identity.sign(refundClaimEvent({ job, provider, content, encrypted: true }, clock.now()));
      await store.write((tx) => publisher.publish(tx, claim, tx.now + TIMING.requestTtl));
      return {};
    },

    async findAttempt({ job, purpose }, caller) {
      return { json: JSON.stringify(await (await attemptsFor(job, caller)).find(purpose)) };
    },
    async beginAttempt({ job, json }, caller) {
      return { json: JSON.stringify(await (await attemptsFor(job, caller)).begin(JSON.parse(json))) };
    },
    async endAttempt({ job, hash, json }, caller) {
      await (await attemptsFor(job, caller)).end(hash, JSON.parse(json));
      return {};
    },
  };
}

function unbilledBid({ bid }: Job, { account }: JobRecord): number {
  return roundDownToSats((bid && isLightning(bid.currency, bid.protocol) ? bid.amount : 0) - (account?.billed ?? 0));
}

function isLightning(currency?: string, protocol?: string): boolean {
  return (currency || "bitcoin") === "bitcoin" && (protocol || "lightning") === "lightning";
}

function checkUnit(currency?: string, protocol?: string): void {
  if (!isLightning(currency, protocol))
    throw new RpcError(
      "INVALID_ARGUMENT",
      'This pool knows the currency "bitcoin" and the protocol "lightning" alone.',
    );
}
