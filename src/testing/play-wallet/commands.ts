import { HOUR, SECOND } from "../../base/clock.js";
import type { Fields } from "../../base/json.js";
import { type Nip47Method, readInvoiceField } from "../../wallet/nip47.js";
import { WalletRefusal } from "../../wallet/wallet.js";
import type { PlayBank, PlayRecord } from "./bank.js";
import type { Dialect } from "./dialect.js";
import type { PlayFaults } from "./faults.js";

export const PLAY_METHODS: Nip47Method[] = [
  "pay_invoice",
  "make_invoice",
  "lookup_invoice",
  "list_transactions",
  "get_balance",
  "get_info",
];
export const PLAY_NOTIFICATIONS = ["payment_received", "payment_sent"];

export type Nip47Reply = { result: Fields; error: null } | { result: null; error: { code: string; message: string } };

/** An account of a bank, and how its wallet behaves. */
export interface PlayAccount {
  bank: PlayBank;
  account: string;
  dialect: Dialect;
  faults: PlayFaults;
  notifies: boolean;
  receiveOnly?: boolean;
}

/** Runs a NIP-47 command on an account, and returns the reply. A payment that stays in flight gets none. */
export function runWalletCommand(target: PlayAccount, method: Nip47Method, params: Fields): Nip47Reply | undefined {
  const { bank, account, dialect, faults, receiveOnly } = target;
  if (dialect.requestsPerMinute && !bank.admitRequest(account, dialect.requestsPerMinute))
    return nip47ErrorReply("RATE_LIMITED", "Too many requests.");
  if (receiveOnly && dialect.receiveOnly.methods.includes(method))
    return nip47ErrorReply(dialect.receiveOnly.code, "This connection may only receive.");
  const told = faults.refuse?.(method);
  if (told) return nip47ErrorReply(told, "The play wallet was told to refuse.");
  try {
    const result = execute(target, method, params);
    return result && { result, error: null };
  } catch (error) {
    if (!(error instanceof WalletRefusal)) throw error;
    const { code, message } = dialect.refusal(error, findRecord(target, params));
    return nip47ErrorReply(code, message);
  }
}

export function nip47ErrorReply(code: string, message: string): Nip47Reply {
  return { result: null, error: { code, message } };
}

function findRecord({ bank, account }: PlayAccount, params: Fields): PlayRecord | undefined {
  return bank.find(account, String(params.payment_hash ?? readInvoiceField(params)?.hash));
}

function execute(target: PlayAccount, method: Nip47Method, params: Fields): Fields | undefined {
  const { bank, account, dialect, faults, notifies, receiveOnly } = target;
  const now = bank.clock.now();
  switch (method) {
    case "make_invoice": {
      const { amount, description, expiry = HOUR / SECOND } = params;
      const { hash } = bank.issue(account, {
        msats: dialect.invoiceAmount(Number(amount)),
        description: String(description ?? ""),
        ttl: Number(expiry) * SECOND,
      });
      return { ...execute(target, "lookup_invoice", { payment_hash: hash }), amount };
    }
    case "lookup_invoice": {
      const record = findRecord(target, params);
      if (!record) throw new WalletRefusal("NOT_FOUND", "This account has no such invoice or payment.");
      return dialect.lookup(record, now);
    }
    case "list_transactions": {
      const { type, from = 0, until = Number.POSITIVE_INFINITY, offset = 0, limit = 10 } = params;
      const transactions = bank
        .history(account, Number(from) * SECOND)
        .flatMap<Fields>(
          (record) => ((!type || type === record.direction) && dialect.listed(record, now, params)) || [],
        )
        .filter(({ settled_at, created_at }) => Number(settled_at ?? created_at) <= Number(until));
      return { transactions: transactions.slice(Number(offset), Number(offset) + Number(limit)) };
    }
    case "pay_invoice": {
      const payment = bank.send(account, String(params.invoice), faults.route?.());
      return payment && dialect.paid(payment);
    }
    case "get_balance":
      return { balance: bank.balance(account) };
    case "get_info":
      return {
        alias: "Play money",
        network: "regtest",
        methods: PLAY_METHODS.filter((one) => !(receiveOnly && dialect.receiveOnly.methods.includes(one))),
        notifications: notifies ? PLAY_NOTIFICATIONS : [],
      };
    default:
      throw new WalletRefusal("NOT_IMPLEMENTED", "The play wallet has no such method.");
  }
}
