import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { encode } from "uqr";
import type { Invoice } from "../wallet/wallet.js";
import { Alert } from "./components.js";
import { sats, timeOfDay } from "./format.js";
import type { PageWallet } from "./page-wallet.js";
import { useTask } from "./use-task.js";

/** The most characters that are worth putting in a QR code for a phone's camera. */
const MAX_QR_LENGTH = 2000;

interface InvoiceViewProps {
  invoice: Pick<Invoice, "bolt11" | "msats" | "expiresAt">;
  wallet?: Pick<PageWallet, "name" | "pay">;
}

/** Offers the ways to pay an invoice: a QR code, a `lightning:` link, its text, and the page's wallet. */
export function InvoiceView({ invoice: { bolt11, msats, expiresAt }, wallet }: InvoiceViewProps): JSX.Element {
  const paying = useTask();
  const link = `lightning:${bolt11}`;
  return (
    <div class="invoice">
      {link.length <= MAX_QR_LENGTH && <QrCode text={link.toUpperCase()} />}
      <div class="fields">
        <p>
          <strong class="amount">{sats(msats)}</strong>
          <small>Scan with any Lightning wallet. Valid until {timeOfDay(expiresAt)}.</small>
        </p>
        {wallet && (
          <button
            type="button"
            class="primary"
            aria-disabled={paying.busy}
            onClick={() => paying.run(() => wallet.pay(bolt11))}
          >
            Pay with {wallet.name}
          </button>
        )}
        <a class={wallet ? "button" : "button primary"} href={link}>
          Open in a wallet
        </a>
        <input readOnly aria-label="Invoice" value={bolt11} onFocus={({ currentTarget }) => currentTarget.select()} />
        {paying.error && <Alert>{paying.error}</Alert>}
      </div>
    </div>
  );
}

function QrCode({ text }: { text: string }): JSX.Element {
  const { size, data } = useMemo(() => encode(text, { border: 4 }), [text]);
  const path = data.flatMap((row, y) => row.map((dark, x) => (dark ? `M${x} ${y}h1v1h-1z` : ""))).join("");
  return (
    <svg class="qr" viewBox={`0 0 ${size} ${size}`} role="img" aria-label="QR code of the invoice">
      <path d={path} />
    </svg>
  );
}
