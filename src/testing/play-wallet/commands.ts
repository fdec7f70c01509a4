import { HOUR, SECOND, toSeconds } from "../../base/clock.js";
import type { Fields } from "../../base/json.js";
import { type Nip47Method, readInvoiceField } from "../../wallet/nip47.js";
import { WalletRefusal } from "../../wallet/wallet.js";
import type { PlayBank, PlayRecord } from "./bank.js";
import type { PlayFaults } from "./faults.js";

export const PLAY_METHODS: Nip47Method[] = ["pay_invoice", "make_invoice", "lookup_invoice", "get_balance", "get_info"];
export const PLAY_NOTIFICATIONS = ["payment_received", "payment_sent"];

export type Nip47Reply = { result: Fields; error: null } | { result: null; error: { code: string; message: string } };

/** An account of a bank, and how its wallet behaves. */
export interface PlayAccount {
  bank: PlayBank;
  account: string;
  faults: PlayFaults;
  notifies: boolean;
}

/** Runs a NIP-47 command on an account, and returns the reply. */
export function runWalletCommand(target: PlayAccount, method: Nip47Method, params: Fields): Nip47Reply {
  const code = target.faults.refuse?.(method);
  if (code) return nip47ErrorReply(code, "The play wallet was told to refuse.");
  try {
    return { result: execute(target, method, params), error: null };
  } catch (error) {
    if (error instanceof WalletRefusal) return nip47ErrorReply(error.code, error.message);
    throw error;
  }
}

export function nip47ErrorReply(code: string, message: string): Nip47Reply {
  return { result: null, error: { code, message } };
}

/** Formats an invoice as the transaction object of NIP-47. */
export function toNip47Transaction({ direction, invoice, payment }: PlayRecord, now: number): Fields {
  return {
    type: direction,
    state: payment ? "settled" : now < invoice.expiresAt ? "pending" : "expired",
    invoice: invoice.bolt11,
    description: invoice.description,
    description_hash: invoice.descriptionHash,
    preimage: payment?.preimage,
    payment_hash: invoice.hash,
    amount: invoice.msats,
    fees_paid: direction === "outgoing" ? payment?.feeMsats : 0,
    created_at: toSeconds(invoice.createdAt),
    expires_at: toSeconds(invoice.expiresAt),
    settled_at: payment && toSeconds(payment.at),
  };
}

function execute({ bank, account, notifies }: PlayAccount, method: Nip47Method, params: Fields): Fields {
  switch (method) {
    case "make_invoice": {
      const { amount, description, expiry = HOUR / SECOND } = params;
      const invoiceParams = {
        msats: Number(amount),
        description: String(description ?? ""),
        ttl: Number(expiry) * SECOND,
      };
      return toNip47Transaction(
        { direction: "incoming", invoice: bank.issue(account, invoiceParams) },
        bank.clock.now(),
      );
    }
    case "lookup_invoice": {
      const record = bank.find(account, String(params.payment_hash ?? readInvoiceField(params)?.hash));
      if (!record) throw new WalletRefusal("NOT_FOUND", "This account has no such invoice or payment.");
      return toNip47Transaction(record, bank.clock.now());
    }
    case "pay_invoice": {
      const { preimage, feeMsats } = bank.pay(account, String(params.invoice));
      return { preimage, fees_paid: feeMsats };
    }
    case "get_balance":
      return { balance: bank.balance(account) };
    case "get_info":
      return {
        alias: "Play money",
        network: "regtest",
        methods: PLAY_METHODS,
        notifications: notifies ? PLAY_NOTIFICATIONS : [],
      };
    default:
      throw new WalletRefusal("NOT_IMPLEMENTED", "The play wallet has no such method.");
  }
}
