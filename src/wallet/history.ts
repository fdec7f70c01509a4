import { MINUTE, SECOND, toSeconds } from "../base/clock.js";
import { type Fields, fieldsOf } from "../base/json.js";
import { isCommandUnavailable, malformedReply } from "./nip47.js";
import { paidEntry } from "./payment-proof.js";
import { readTransaction, type WalletTransaction } from "./transaction.js";
import { OutcomeUnknown, type SettledPayment, WalletRefusal } from "./wallet.js";

/** A page must fit in one event, even if each entry holds a zap request. */
const PAGE_SIZE = 20;
/** How long after its `settled_at` a wallet usually takes, at most, to enter a payment in its history. */
const BOOKING_DELAY = 10 * SECOND;
/** How long before its `created_at` a wallet may have entered an outgoing payment in its history. */
const SENDING_DELAY = 10 * MINUTE;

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
    { hash, direction, createdAt = 0, recordedAt = 0, settledAt }: WalletTransaction,
    signal?: AbortSignal,
    inFlight = false,
  ): Promise<WalletTransaction[] | undefined> {
    const query = {
      // A payee can date its invoice at will, so only the dates of our own wallet narrow the search.
      from: startOf(direction === "incoming" ? createdAt : recordedAt - SENDING_DELAY),
      ...(direction === "outgoing" && { type: direction }),
      // Electrum takes the second of these for payments in flight.
      ...(inFlight && { unpaid: true, unpaid_outgoing: true }),
    };
    if (direction === "incoming" && settledAt) {
      // Starting at its date finds an old payment in one request. Only the whole search shows that there is none.
      const until = toSeconds(settledAt + BOOKING_DELAY);
      const entries = await this.#find(hash, { ...query, until }, signal).catch((error: unknown) => {
        if (error instanceof WalletRefusal && error.temporary) throw error;
      });
      if (entries?.length) return entries;
    }
    return this.#find(hash, query, signal).catch((error: unknown) => {
      if (isCommandUnavailable(error)) return undefined;
      throw error;
    });
  }

  /**
   * Reads page after page until one has the hash. A payment that fails leaves the history and moves the rest up, so
   * each page starts with the last entry of the one before, which shows that no entry has slipped between them.
   */
  async #find(hash: string, query: Fields, signal?: AbortSignal): Promise<WalletTransaction[]> {
    const seen = new Set<string>();
    let previous = "";
    for (let offset = 0; ; ) {
      const page = await (offset === 0 ? this.#page(query, 0, signal) : this.#laterPage(query, offset, signal));
      const entries = readPage(page).filter((one) => one.hash === hash);
      if (entries.length > 0) return entries;
      const texts = page.map((entry) => JSON.stringify(entry));
      if (offset > 0 && !seen.has(texts[0] ?? ""))
        throw new OutcomeUnknown("The wallet's history changed while it was being read.");
      if (page.length <= 1) return [];
      // The same page twice means that the wallet ignores the offset.
      if (String(texts) === previous) return malformedReply("list_transactions");
      previous = String(texts);
      for (const text of texts) seen.add(text);
      offset += page.length - 1;
    }
  }

  /** Waits out the rate limit, since a long search that began again after each refusal would never end. */
  async #laterPage(query: Fields, offset: number, signal?: AbortSignal): Promise<unknown[]> {
    for (; ; await this.#deps.pause(signal)) {
      try {
        return await this.#page(query, offset, signal);
      } catch (error) {
        if (!(error instanceof WalletRefusal && error.code === "RATE_LIMITED")) throw error;
      }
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
