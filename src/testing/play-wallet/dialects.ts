import { DAY, MINUTE, toSeconds } from "../../base/clock.js";
import type { Fields } from "../../base/json.js";
import { WalletRefusal } from "../../wallet/wallet.js";
import type { PlayRecord } from "./bank.js";
import type { Dialect } from "./dialect.js";

/**
 * The wallets that the play wallet can imitate. `standard` follows NIP-47 to the letter. The others were written from
 * those wallets' source code, and have not been compared with live ones.
 *
 * @example
 * ```ts
 * import { startNetwork, WALLET_DIALECTS } from "openagents-node/testing";
 *
 * for (const dialect of WALLET_DIALECTS) {
 *   const network = await startNetwork({ wallet: { dialect } });
 *   await network.close();
 * }
 * ```
 */
export const WALLET_DIALECTS = ["standard", "lnbits", "coinos", "alby-hub", "electrum"] as const;

/** The name of a wallet that the play wallet can imitate. */
export type WalletDialect = (typeof WALLET_DIALECTS)[number];

const ZEROS = "0".repeat(64);
const LNBITS_SWEEP_INTERVAL = 30 * MINUTE;

const standard: Dialect = {
  schemes: ["nip44", "nip04"],
  announces: true,
  receiveOnly: { methods: ["pay_invoice"], code: "RESTRICTED" },
  invoiceAmount: (msats) => msats,
  lookup: standardTransaction,
  listed: (record, now, { unpaid }) => (record.payment || unpaid ? standardTransaction(record, now) : undefined),
  notification: standardTransaction,
  paid: ({ preimage, feeMsats }) => ({ preimage, fees_paid: feeMsats }),
  refusal: (refusal) => refusal,
};

/** From lnbits/nwcprovider: tasks.py and nwcp.py. */
const lnbits: Dialect = {
  schemes: ["nip04"],
  announces: true,
  receiveOnly: { methods: ["pay_invoice", "get_balance", "get_info"], code: "RESTRICTED" },
  invoiceAmount: (msats) => Math.floor(msats / 1000) * 1000,
  lookup: lnbitsTransaction,
  listed(record, now, { unpaid }) {
    if (!record.payment && (!unpaid || failedOnLnbits(record, now))) return undefined;
    return { ...lnbitsTransaction(record, now), expires_at: undefined };
  },
  paid: ({ preimage }) => ({ preimage }),
  refusal({ code, message }) {
    if (code === "NOT_FOUND") return { code: "INTERNAL", message: "Payment not found" };
    if (code === "INSUFFICIENT_BALANCE") return { code: "PAYMENT_FAILED", message: "Insufficient balance." };
    return { code: code === "OTHER" ? "INTERNAL" : code, message };
  },
};

/** From coinos/coinos-server: lib/nwc.ts, lib/payments.ts and lib/notifications.ts. */
const coinos: Dialect = {
  ...standard,
  requestsPerMinute: 60,
  sharedNode: true,
  receiveOnly: { methods: ["pay_invoice"], code: "QUOTA_EXCEEDED" },
  invoiceAmount: (msats) => Math.round(msats / 1000) * 1000,
  lookup(record) {
    const { direction, invoice, payment, sending } = record;
    const fields = commonFields(record);
    // Its Lightning node reports no amount for a payment that has failed, nor for an invoice that it did not receive.
    if (direction === "outgoing") return { ...fields, amount: sending === "failed" ? undefined : invoice.msats };
    return {
      ...fields,
      state: payment ? "settled" : "pending",
      amount: payment && !payment.internal ? invoice.msats : undefined,
      preimage: payment?.internal ? `user-${payment.from}` : payment?.preimage,
      created_at: toSeconds(invoice.expiresAt - 7 * DAY),
    };
  },
  // The list is the account's own ledger. A payment is in it, as settled, from when it is sent until it has failed.
  listed(record) {
    if (!record.payment && record.sending !== "in flight") return undefined;
    const fields = coinosLedgerEntry(record);
    const settled_at = record.direction === "incoming" ? fields.settled_at : undefined;
    return { ...fields, state: "settled", payment_hash: fields.payment_hash || "payment-id", settled_at };
  },
  notification: coinosLedgerEntry,
  paid: ({ preimage, internal }) => ({ preimage: internal ? "payment-id" : preimage }),
  refusal({ code, message }, record) {
    if (code === "NOT_FOUND" || code === "NOT_IMPLEMENTED") return { code, message };
    return { code: code === "OTHER" || record?.direction === "incoming" ? "INTERNAL" : "PAYMENT_FAILED", message };
  },
};

/** From getAlby/hub: nip47/models/transactions.go, nip47/controllers/map_nip47_error.go and transactions/. */
const albyHub: Dialect = {
  ...standard,
  invoiceAmount(msats) {
    if (msats % 1000 === 0) return msats;
    throw new WalletRefusal("OTHER", "the amount must be a whole number of satoshis");
  },
  lookup: albyHubTransaction,
  listed: (record, now, { unpaid }) => (record.payment || unpaid ? albyHubTransaction(record, now) : undefined),
  refusal: ({ code, message }) => ({ code: ["OTHER", "PAYMENT_FAILED"].includes(code) ? "INTERNAL" : code, message }),
};

/** From spesmilo/electrum: electrum/plugins/nwc/nwcserver.py. It sends its info event once, so relays may drop it. */
const electrum: Dialect = {
  schemes: ["nip04"],
  announces: false,
  receiveOnly: { methods: ["pay_invoice"], code: "NOT_IMPLEMENTED" },
  invoiceAmount: lnbits.invoiceAmount,
  lookup: (record) => ({ ...commonFields(record), created_at: toSeconds(record.invoice.createdAt) }),
  listed(record, _now, { unpaid, unpaid_outgoing }) {
    const wanted = record.direction === "incoming" ? unpaid : unpaid_outgoing && record.sending === "in flight";
    return record.payment || wanted ? { ...commonFields(record), invoice: undefined } : undefined;
  },
  notification: commonFields,
  paid: lnbits.paid,
  refusal: ({ code, message }) => ({
    code: { INSUFFICIENT_BALANCE: "PAYMENT_FAILED", OTHER: "INTERNAL" }[code] ?? code,
    message,
  }),
};

/** Returns the dialect of a name. Throws a RangeError if there is none. */
export function dialectNamed(name: WalletDialect = "standard"): Dialect {
  if (WALLET_DIALECTS.includes(name)) return { standard, lnbits, coinos, "alby-hub": albyHub, electrum }[name];
  throw new RangeError(`The play wallet has no dialect "${name}". Use one of: ${WALLET_DIALECTS.join(", ")}.`);
}

/** NIP-47's transaction object, as it was before it had a `state`. */
function commonFields({ direction, invoice, payment, sentAt }: PlayRecord): Fields {
  return {
    type: direction,
    invoice: invoice.bolt11,
    description: invoice.description,
    description_hash: invoice.descriptionHash,
    preimage: payment?.preimage,
    payment_hash: invoice.hash,
    amount: invoice.msats,
    fees_paid: direction === "outgoing" ? payment?.feeMsats : 0,
    created_at: toSeconds(sentAt ?? invoice.createdAt),
    expires_at: toSeconds(invoice.expiresAt),
    settled_at: payment && toSeconds(payment.at),
  };
}

function standardTransaction(record: PlayRecord, now: number): Fields {
  const { invoice, payment, sending } = record;
  const unpaid = sending === "failed" ? "failed" : sending || now < invoice.expiresAt ? "pending" : "expired";
  return { ...commonFields(record), state: payment ? "settled" : unpaid };
}

/** It calls everything unpaid `expired` once the invoice is, even a payment that is still in flight. */
function albyHubTransaction(record: PlayRecord, now: number): Fields {
  const fields = standardTransaction(record, now);
  return !record.payment && now > record.invoice.expiresAt ? { ...fields, state: "expired" } : fields;
}

/** It dates whatever is not pending as settled, and gives the preimage of an invoice that is not paid. */
function lnbitsTransaction(record: PlayRecord, now: number): Fields {
  const { direction, invoice, payment, preimage } = record;
  const over = payment || failedOnLnbits(record, now);
  return {
    ...commonFields(record),
    preimage: payment || direction === "incoming" ? preimage : over ? ZEROS : null,
    settled_at: over ? toSeconds(invoice.createdAt) : null,
  };
}

/** An expired invoice stays pending until the next sweep. */
function failedOnLnbits({ invoice, sending }: PlayRecord, now: number): boolean {
  if (sending) return sending === "failed";
  return now >= Math.ceil(invoice.expiresAt / LNBITS_SWEEP_INTERVAL) * LNBITS_SWEEP_INTERVAL;
}

/** A payment between two of its accounts has neither a payment hash nor a preimage. */
function coinosLedgerEntry(record: PlayRecord): Fields {
  const fields = { ...commonFields(record), description_hash: undefined };
  return record.payment?.internal ? { ...fields, payment_hash: "", preimage: `user-${record.payment.from}` } : fields;
}
