import type { Clock } from "../base/clock.js";
import type { Logger } from "../base/logger.js";
import type { Listing } from "../nip90/listing.js";
import { tagValue } from "../nostr/event.js";
import type { RelaySet } from "../relay-client/relay-set.js";
import { type Attempts, MemoryAttempts } from "../wallet/attempts.js";
import type { Budget } from "../wallet/budget.js";
import type { LnurlFetch } from "../wallet/lightning-address.js";
import { PriceCap } from "../wallet/price-cap.js";
import type { Directory } from "./directory.js";
import type { JobCallOptions } from "./job-call.js";
import { JobCharges } from "./job-charges.js";
import type { JobHandle } from "./job-handle.js";
import { JobPayer, type JobPayerDeps } from "./job-payer.js";
import { type Spending, toBudget } from "./options.js";
import { RefundClaimant } from "./refund-claimant.js";
import { RefundClaims } from "./refund-claims.js";
import type { Signer } from "./signer.js";
import { zapInvoice } from "./zap-invoice.js";

export interface ClientPaymentsDeps {
  relays: RelaySet;
  directory: Directory;
  fetch: LnurlFetch;
  clock: Clock;
  log: Logger;
  /** Aborts when the client disconnects. */
  signal: AbortSignal;
  /** Keeps the client from closing at once while this work is under way. */
  keepOpen(work: Promise<unknown>): void;
}

/** Holds a client's settings for payments, and builds the parts that pay for each job and claim its refund. */
export class ClientPayments {
  readonly #defaults: Spending & { budget: Budget; attempts: Attempts };
  readonly #deps: ClientPaymentsDeps;

  constructor(
    { wallet, budget, attempts = new MemoryAttempts(), onInvoice, refundTo }: Spending,
    deps: ClientPaymentsDeps,
  ) {
    this.#defaults = { wallet, budget: toBudget(budget), attempts, onInvoice, refundTo };
    this.#deps = deps;
  }

  /** Returns the announced price, if it can be paid. Some runners see only the requests that bid their price. */
  defaultBid(price: Listing["price"], options: Spending): number | undefined {
    const { wallet, budget, onInvoice } = this.#withDefaults(options);
    const canPay = wallet && budget.limit > 0 ? budget.left >= Number(price) : onInvoice;
    return typeof price === "number" && price > 0 && canPay ? price : undefined;
  }

  /**
   * `agreed` caps what a new job may cost: the client's own bid and the announced price. A `bid` tag that came from the
   * provider's template must not raise that cap. A resumed job is capped by its handle's price, or else by that tag.
   */
  forJob(
    handle: JobHandle,
    signer: Signer,
    options: Spending,
    agreed?: { bid?: number; price?: Listing["price"] },
  ): Pick<JobCallOptions, "payer" | "charges" | "claimant" | "bid"> {
    const { relays, directory, fetch, clock, log, signal, keepOpen } = this.#deps;
    const { request, provider, price } = handle;
    const job = request.id;
    const bid = Number(tagValue(request.tags, "bid") ?? 0);
    const spending = this.#withDefaults(options);
    const limit = agreed ?? (price === undefined ? { bid } : { price });
    // A number is a budget for this call alone, so the caller has agreed that the call may cost that much.
    const cap = new PriceCap(typeof options.budget === "number" ? {} : limit);
    const payer = new JobPayer(job, cap, spending);
    const claimant = new RefundClaimant({
      ...spending,
      job,
      payer,
      claims: new RefundClaims(handle, { signer, relays, clock, signal }),
      refundTo: options.refundTo ?? this.#defaults.refundTo,
      keepOpen,
      signal,
    });
    const charges = new JobCharges({
      ...spending,
      job,
      payer,
      log,
      async zapInvoice(msats, signal) {
        const address = await directory.lightningAddressOf(provider, signal);
        if (!address) return undefined;
        return zapInvoice({ request, provider, address, relays: relays.urls }, msats, { signer, fetch, clock, signal });
      },
    });
    return { payer, charges, claimant, bid };
  }

  #withDefaults(options: Spending): JobPayerDeps & Pick<Spending, "onInvoice"> {
    const own = this.#defaults;
    const { wallet = own.wallet, budget = own.budget, attempts = own.attempts, onInvoice = own.onInvoice } = options;
    return { wallet, budget: toBudget(budget), attempts, onInvoice, clock: this.#deps.clock };
  }
}
