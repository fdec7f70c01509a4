import { toSeconds } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import { PAYMENT_PROOF } from "../../nip90/kinds.js";
import { RpcError } from "../../rpc/rpc-error.js";
import type { Attempts } from "../../wallet/attempts.js";
import { Budget } from "../../wallet/budget.js";
import { Payer, PaymentError } from "../../wallet/payer.js";
import type { Wallet } from "../../wallet/wallet.js";
import { readProgress } from "../sub-jobs/progress.js";
import type { RequestHandlerDeps } from "./requests.js";

/**
 * Pays the invoices of a request that the pool sent, up to `msats` in total across all calls, and publishes a proof of
 * each payment. If the request names no provider, anyone could send an invoice, so only this pool's own are paid. A
 * provider whose result is a long text is paid only if `hasRead` says that the node has that text.
 */
export async function payInvoices(
  deps: Pick<RequestHandlerDeps, "store" | "identity" | "publisher" | "clock">,
  id: string,
  msats: number,
  funds: { wallet: Wallet; attempts: Attempts },
  signal: AbortSignal,
  hasRead: (result: string) => boolean = () => true,
): Promise<void> {
  const { store, identity, publisher, clock } = deps;
  const progress = await store.read(async (tables) => {
    const [request] = await tables.outgoingRequests.find([id]);
    return request && readProgress(tables, identity, request, clock.now());
  });
  const provider = progress?.request.provider ?? identity.pubkey;
  const charges = (progress?.workers ?? [])
    .filter((worker) => worker.provider === provider && (!worker.result?.link?.as || hasRead(worker.result.id)))
    .flatMap((worker) => worker.charges);
  const payer = new Payer({ ...funds, clock });
  const budget = new Budget(msats);
  const bills = await Promise.all(
    [...new Map(charges.map(({ bolt11 = "", amount }) => [bolt11.toLowerCase(), amount]))].map(
      async ([bolt11, amount]) => ({
        bill: { purpose: bolt11, bolt11, msats: amount, budget },
        begun: (await funds.attempts.find(bolt11)) !== undefined,
      }),
    ),
  );
  // Invoices that were already attempted come first, so that they count against the budget before new ones.
  for (const { bill, begun } of bills
    .filter(({ bill }) => bill.bolt11)
    .sort((a, b) => Number(b.begun) - Number(a.begun))) {
    const { preimage = "" } = await payer.pay(bill, signal).catch((error: unknown) => {
      throw error instanceof PaymentError
        ? new RpcError(error.fault === "unknown" ? "UNKNOWN" : "FAILED_PRECONDITION", error.message)
        : error;
    });
    if (begun) continue;
    const tags = [
      ["status", "payment"],
      ["proof", String(bill.msats), bill.bolt11, "bitcoin", "lightning", preimage],
      ["e", id],
      ["p", provider],
    ];
    const proof = identity.sign({ kind: PAYMENT_PROOF, created_at: toSeconds(clock.now()), tags, content: "" });
    await store.write((tx) => publisher.publish(tx, proof, tx.now + TIMING.requestTtl));
  }
}
