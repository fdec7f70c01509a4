import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { InvoiceToShow } from "../../client/job-charges.js";
import { Alert } from "../../ui/components.js";
import { sats } from "../../ui/format.js";
import { InvoiceView } from "../../ui/invoice-view.js";
import type { PageWallet } from "../../ui/page-wallet.js";
import { ResultView } from "../../ui/result-view.js";
import { useTask } from "../../ui/use-task.js";
import type { Order } from "./order.js";
import { OrderFacts, OrderState } from "./orders-screen.js";
import type { Shop } from "./shop.js";

export function OrderScreen({ shop, order }: { shop: Shop; order: Order }): JSX.Element {
  const { saved, due, result, trouble } = order;
  const { state, service } = saved;
  const cancelling = useTask();
  useEffect(() => order.resume(), [order]);
  const waiting = !trouble && result === undefined && (state === "done" || (state === "open" && !due));

  function cancel(): void {
    const warning = "Cancel this job? If its work has begun, a refund is up to the provider.";
    const unpaid = order.billed === 0 || (due && saved.paying !== due.hash);
    if (unpaid || confirm(warning)) cancelling.run(() => order.cancel());
  }

  function remove(): void {
    if (!confirm("Remove this job from this browser? Its result, and any refund not yet claimed, are lost.")) return;
    shop.remove(order);
    location.assign("#/jobs");
  }

  return (
    <div class="narrow">
      <div class="heading">
        <div>
          <h1>{service.title}</h1>
          <OrderFacts order={order} />
        </div>
        <span role="status">
          <OrderState order={order} />
        </span>
      </div>
      <section class="card panel fields">
        {result !== undefined && <ResultView result={result} />}
        {result !== undefined && saved.note && <small>Last word from the provider: {saved.note}</small>}
        {due && <Payment order={order} invoice={due} wallet={shop.wallet} />}
        {waiting && (
          <>
            <p role="status">{progressOf(order)}</p>
            <progress aria-label="Progress" />
            <small>You can close this tab. The job goes on, and waits for you under My jobs.</small>
          </>
        )}
        {order.partial && result === undefined && <pre>{order.partial}</pre>}
        {state === "failed" && <Alert>{saved.error?.replace(/You are owed \d+ msats\..*$/, "")}</Alert>}
        {state === "cancelled" && <p>You cancelled this job.</p>}
        {trouble && (
          <>
            <Alert>{trouble}</Alert>
            <button type="button" onClick={() => order.resume()}>
              Check again
            </button>
          </>
        )}
        {cancelling.error && <Alert>{cancelling.error}</Alert>}
      </section>
      {(state === "failed" || state === "cancelled") && (saved.owed || order.billed > 0) && (
        <RefundForm order={order} wallet={shop.wallet} />
      )}
      <div class="buttons">
        {state === "open" ? (
          <button key="cancel" type="button" aria-disabled={cancelling.busy} onClick={cancel}>
            Cancel job
          </button>
        ) : (
          <>
            <a class="button" href={`#/services/${service.slug}`}>
              Start another
            </a>
            <button type="button" onClick={remove}>
              Remove
            </button>
          </>
        )}
      </div>
    </div>
  );
}

function progressOf({ saved, stage, progress }: Order): string {
  if (saved.state === "done") return "Fetching your result…";
  if (stage === "payment-required") return "There is no invoice that can be paid now. Waiting for the provider…";
  return progress || (stage ? "The provider is working on it…" : "Waiting for the provider to answer…");
}

function Payment({
  order,
  invoice,
  wallet,
}: {
  order: Order;
  invoice: InvoiceToShow;
  wallet?: PageWallet;
}): JSX.Element {
  const sent = order.saved.paying === invoice.hash;
  return (
    <>
      <h2>{sent ? "Payment sent. Waiting for the provider to confirm it…" : "Pay for this job"}</h2>
      {!sent && invoice.mayBePaid && <p>If you have paid already, just wait: this is the same invoice.</p>}
      <details open={!sent}>
        <summary hidden={!sent}>Did it not go through? Show the invoice</summary>
        <InvoiceView
          invoice={invoice}
          wallet={wallet && { name: wallet.name, pay: () => order.pay(wallet, invoice) }}
        />
      </details>
    </>
  );
}

function RefundForm({ order, wallet }: { order: Order; wallet?: PageWallet }): JSX.Element {
  const { owed, claimed } = order.saved;
  const msats = order.refundable;
  const claiming = useTask();
  const when = owed?.automatic
    ? "Look for it in your wallet."
    : "The provider sends it once it has checked the payment.";
  return (
    <section class="card panel fields">
      <h2 aria-live="polite">
        {claimed ? `Your refund of ${sats(msats)} is claimed` : owed ? `You are owed ${sats(msats)}` : "Did you pay?"}
      </h2>
      <p>{claimed ? when : owed ? "Say where the money should go." : `If so, claim your ${sats(msats)} back.`}</p>
      <details open={!claimed}>
        <summary hidden={!claimed}>Did it not arrive? Claim it again</summary>
        <form
          class="fields"
          onSubmit={(event) => {
            event.preventDefault();
            const to = String(new FormData(event.currentTarget).get("to"));
            claiming.run(() => order.claimRefund(to));
          }}
        >
          {wallet && (
            <button
              type="button"
              class="primary"
              aria-disabled={claiming.busy}
              onClick={() => claiming.run(async () => order.claimRefund(await wallet.invoice(msats)))}
            >
              Refund to {wallet.name}
            </button>
          )}
          <label class="field">
            Lightning address, or an invoice for {sats(msats)}
            <input name="to" required placeholder="you@example.com" autoCapitalize="off" spellcheck={false} />
          </label>
          {claiming.error && <Alert>{claiming.error}</Alert>}
          <button type="submit" class={wallet ? "" : "primary"} aria-disabled={claiming.busy}>
            Claim refund
          </button>
        </form>
      </details>
    </section>
  );
}
