import { MINUTE, SECOND, toSeconds } from "../base/clock.js";
import { type Fields, fieldsOf } from "../base/json.js";
import { isCommandUnavailable, malformedReply } from "./nip47.js";
import { paidEntry } from "./payment-proof.js";
import { readTransaction, type WalletTransaction } from "./transaction.js";
import { type SettledPayment, WalletRefusal } from "./wallet.js";

/** A page must fit in one event, even if each entry holds a zap request. */
const PAGE_SIZE = 20;
/** How long after its `settled_at` a wallet usually takes, at most, to enter a payment in its history. */
const BOOKING_DELAY = 10 * SECOND;

/** A page of the payments that a wallet has received. `next` is the next page's offset, unless this one is empty. */
export interface ReceivedPage {
  payments: SettledPayment[];
  next?: number;
}

export interface WalletHistoryDeps {
  /** Calls `list_transactions`, and returns its result. */
  list(query: Fields, signal?: AbortSignal): Promise<Fields>;
  /** Waits after the wallet has refused a request for its rate limit. */
  pause(signal?: AbortSignal): Promise<void>;
}

/** Reads an account's history of payments, which wallets give in pages, the newest first. */
export class WalletHistory {
  readonly #deps: WalletHistoryDeps;

  constructor(deps: WalletHistoryDeps) {
    this.#deps = deps;
  }

  /** Returns a page of the payments received for invoices made since a time. */
  async receivedSince(time: number, offset: number, signal?: AbortSignal): Promise<ReceivedPage> {
    const page = await this.#page({ from: startOf(time), type: "incoming" }, offset, signal);
    const payments = readPage(page).flatMap((one) => (one.direction === "incoming" && paidEntry([one])) || []);
    return { payments, next: page.length > 0 ? offset + page.length : undefined };
  }

  /** Implements `SearchHistory` for the transaction that a lookup gave. */
  async search(
    { hash, direction, createdAt = 0, settledAt }: WalletTransaction,
    signal?: AbortSignal,
    inFlight = false,
  ): Promise<WalletTransaction[] | undefined> {
    const query = {
      // A payee can date its invoice at will, so only the dates of our own wallet narrow the search.
      from: direction === "incoming" ? startOf(createdAt) : 0,
      ...(direction === "outgoing" && { type: direction }),
      // Electrum takes the second of these for payments in flight.
      ...(inFlight && { unpaid: true, unpaid_outgoing: true }),
    };
    try {
      // Starting at its date finds an old payment in one request. Only the whole search shows that there is none.
      const until = direction === "incoming" && settledAt && toSeconds(settledAt + BOOKING_DELAY);
      const entries = until ? await this.#find(hash, { ...query, until }, signal) : [];
      return entries.length > 0 ? entries : await this.#find(hash, query, signal);
    } catch (error) {
      if (isCommandUnavailable(error)) return undefined;
      throw error;
    }
  }

  /** Reads page after page until one has the hash. A rate limit only interrupts it, or a long search would never end. */
  async #find(hash: string, query: Fields, signal?: AbortSignal): Promise<WalletTransaction[]> {
    let previous = { offset: 0, json: "" };
    for (let offset = 0; ; ) {
      const page = await this.#page(query, offset, signal).catch((error: unknown) => {
        if (offset === 0 || !(error instanceof WalletRefusal && error.code === "RATE_LIMITED")) throw error;
      });
      if (!page) {
        await this.#deps.pause(signal);
        // A payment that fails meanwhile leaves the history and moves the rest up, so the last page is read again.
        offset = previous.offset;
        previous.json = "";
        continue;
      }
      const json = JSON.stringify(page);
      // The same page twice means that the wallet ignores the offset.
      if (json === previous.json) return malformedReply("list_transactions");
      const entries = readPage(page).filter((one) => one.hash === hash);
      if (entries.length > 0 || page.length === 0) return entries;
      previous = { offset, json };
      offset += page.length;
    }
  }

  async #page(query: Fields, offset: number, signal?: AbortSignal): Promise<unknown[]> {
    const { transactions } = await this.#deps.list({ ...query, limit: PAGE_SIZE, offset }, signal);
    return Array.isArray(transactions) ? transactions : malformedReply("list_transactions");
  }
}

function startOf(createdAt: number): number {
  return Math.max(0, toSeconds(createdAt - MINUTE));
}

function readPage(page: unknown[]): WalletTransaction[] {
  return page.flatMap((one) => readTransaction(fieldsOf(one)) ?? []);
}
