import type { Fields } from "../../base/json.js";
import type { EncryptionScheme } from "../../nostr/scheme.js";
import type { Nip47Method } from "../../wallet/nip47.js";
import type { WalletRefusal } from "../../wallet/wallet.js";
import type { PlayPayment, PlayRecord } from "./bank.js";

/** How one kind of wallet speaks NIP-47. The bank decides what happens; a dialect decides what is said about it. */
export interface Dialect {
  schemes: EncryptionScheme[];
  /** Whether its info event is on the relay. */
  announces: boolean;
  /** The requests that one connection may make in a minute. */
  requestsPerMinute?: number;
  /** Whether its accounts share one Lightning node: they see each other's invoices, and pay each other off Lightning. */
  sharedNode?: boolean;
  /** What a receive-only connection may not call, and the code that it is refused with. */
  receiveOnly: { methods: Nip47Method[]; code: string };
  /** Returns the amount of the invoice that it makes when asked for `msats`. */
  invoiceAmount(msats: number): number;
  /** The reply to `make_invoice` and `lookup_invoice`. */
  lookup(record: PlayRecord, now: number): Fields;
  /** The record's entry in `list_transactions`, or `undefined` if the list leaves it out. */
  listed(record: PlayRecord, now: number, params: Fields): Fields | undefined;
  /** Missing if the wallet sends no notifications. */
  notification?(record: PlayRecord, now: number): Fields;
  /** The reply to a `pay_invoice` that succeeded. */
  paid(payment: PlayPayment): Fields;
  /** Translates one of the bank's refusals. `record` is the invoice that was to be paid, if the account can see it. */
  refusal(refusal: WalletRefusal, record?: PlayRecord): { code: string; message: string };
}
