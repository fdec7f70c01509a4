import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, hexToBytes } from "@noble/hashes/utils.js";
import { SECOND } from "../base/clock.js";
import type { Fields } from "../base/json.js";
import { isHex32 } from "../nostr/event.js";
import { readInvoiceField } from "./nip47.js";
import { isMsats } from "./untrusted.js";
import type { PaymentDirection, SettledPayment } from "./wallet.js";

/** A NIP-47 transaction object: what a wallet says of an invoice or a payment, before it is believed. */
export interface WalletTransaction {
  direction: PaymentDirection;
  hash: string;
  /** In lower case. LNbits and Electrum send none. */
  state?: string;
  /** Whether it has a `settled_at`. LNbits sets that on failed payments and expired invoices too. */
  dated: boolean;
  /** Its `created_at` and `settled_at`, which are the dates under which the wallet itself files it. */
  recordedAt?: number;
  settledAt?: number;
  /** Set only if it hashes to `hash`. For an incoming payment that proves nothing: a wallet knows its own preimages. */
  preimage?: string;
  msats?: number;
  feeMsats: number;
  /** When the invoice was made and when it expires, by its issuer's clock. */
  createdAt?: number;
  expiresAt?: number;
  description?: string;
  descriptionHash?: string;
}

/** Reads the transaction in a reply or a notification. Returns `undefined` if it is malformed. */
export function readTransaction(fields: Fields): WalletTransaction | undefined {
  const { type: direction, amount, fees_paid: fee } = fields;
  const invoice = readInvoiceField(fields);
  // Coinos gives a payment between its own accounts no hash, or an id in its place.
  const hash = isHex32(fields.payment_hash) ? fields.payment_hash : invoice?.hash;
  if ((direction !== "incoming" && direction !== "outgoing") || !hash) return undefined;
  return {
    direction,
    hash,
    state: textOf(fields.state)?.toLowerCase(),
    dated: Boolean(fields.settled_at),
    recordedAt: timeOf(fields.created_at),
    settledAt: timeOf(fields.settled_at),
    preimage: provenPreimage(fields.preimage, hash),
    msats: isMsats(amount) && amount > 0 ? amount : undefined,
    feeMsats: isMsats(fee) ? fee : 0,
    createdAt: invoice?.createdAt ?? timeOf(fields.created_at),
    expiresAt: invoice?.expiresAt ?? timeOf(fields.expires_at),
    description: textOf(fields.description) ?? invoice?.description,
    descriptionHash: textOf(fields.description_hash) ?? invoice?.descriptionHash,
  };
}

/** Returns a transaction that is known to be paid as a payment, or `undefined` if it has no amount. */
export function toSettledPayment(transaction: WalletTransaction): SettledPayment | undefined {
  const { direction, hash, msats, feeMsats, preimage, description, descriptionHash } = transaction;
  if (msats === undefined) return undefined;
  return { state: "settled", direction, hash, msats, feeMsats, preimage, description, descriptionHash };
}

/** Whether the wallet calls it paid. That alone is no proof. */
export function looksPaid({ state, dated }: WalletTransaction): boolean {
  return state ? state === "settled" : dated;
}

/** Returns the preimage if it belongs to the hash. Wallets that have none send zeros, or some id. */
export function provenPreimage(preimage: unknown, hash?: string): string | undefined {
  const hex = textOf(preimage)?.toLowerCase();
  return isHex32(hex) && bytesToHex(sha256(hexToBytes(hex))) === hash ? hex : undefined;
}

function textOf(value: unknown): string | undefined {
  return typeof value === "string" && value ? value : undefined;
}

function timeOf(seconds: unknown): number | undefined {
  return typeof seconds === "number" && seconds > 0 ? seconds * SECOND : undefined;
}
