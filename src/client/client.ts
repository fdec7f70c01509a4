import { type Clock, SECOND, toSeconds } from "../base/clock.js";
import { JobError, messageOf, SetupError } from "../base/errors.js";
import { TIMING } from "../base/limits.js";
import type { Logger } from "../base/logger.js";
import { waitAtMost } from "../base/timeout.js";
import { ANNOUNCEMENT, DELETION } from "../nip90/kinds.js";
import { currentListings, type Listing } from "../nip90/listing.js";
import { byReputation, type Reputation } from "../nip90/reputation.js";
import { buildRequestEvent, type RequestDraft } from "../nip90/request-event.js";
import type { Filter, NostrEvent } from "../nostr/event.js";
import { RelaySet } from "../relay-client/relay-set.js";
import type { Sockets } from "../template/sockets.js";
import { MemoryAttempts } from "../wallet/attempts.js";
import type { Wallet } from "../wallet/wallet.js";
import { actionsOf, type OfferedAction, pickAction } from "./actions.js";
import { CallError, throwAsCallError } from "./call-error.js";
import { actionDraft, type CallInput, type PlainRequest, plainDraft } from "./drafts.js";
import type { Job } from "./job.js";
import { JobCall, type JobCallOptions } from "./job-call.js";
import { JobPayer, type JobPayerDeps } from "./job-payer.js";
import { providerKey, secretKeySigner } from "./keys.js";
import {
  type CallOptions,
  type ClientOptions,
  type DiscoverOptions,
  type ReputationOptions,
  type ResolvedCall,
  relayUrls,
  resolveCallOptions,
  toBudget,
} from "./options.js";
import { platform } from "./platform.js";
import { type JobRef, ReplyRouter } from "./reply-router.js";
import type { Result } from "./reply-stream.js";
import { readReputations } from "./reputations.js";
import type { Signer } from "./signer.js";

/** How long closing waits for cancellations to reach a relay. */
const CLOSE_TIMEOUT = 5 * SECOND;
/** How long to wait for the other relays once one has answered. */
const SLOW_RELAY_GRACE = 2 * SECOND;
/** A copy of base/logger's silent logger. Importing that file would bundle pino for browsers. */
const NO_LOG: Logger = { debug() {}, info() {}, warn() {}, error() {}, child: () => NO_LOG };

/**
 * A NIP-90 customer: finds what providers offer, requests jobs and pays for them. It runs in Node and in browsers, and
 * holds connections until it is closed.
 *
 * @example
 * ```ts
 * import { Client } from "openagents-node/client";
 *
 * const client = new Client({ relays: ["wss://relay.example.com"] });
 * const job = await client.call(await client.find("shout"), { text: "hello" });
 * console.log((await job.result()).content);
 * await client.close();
 * ```
 */
export class Client {
  readonly #signer: Signer;
  readonly #payment: JobPayerDeps;
  /** A wallet that the client opened from a URL, and so must close. */
  readonly #ownWallet?: Wallet;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #relays: RelaySet;
  readonly #router: ReplyRouter;
  readonly #open = new Set<JobCall>();
  readonly #cancellations = new Set<Promise<void>>();
  readonly #disconnected = new AbortController();
  #closed = false;

  constructor(options: ClientOptions) {
    const { signer = secretKeySigner(), log = NO_LOG, clock = platform.clock, dial = platform.dial } = options;
    const { budget, attempts = new MemoryAttempts() } = options;
    let { wallet } = options;
    if (typeof wallet === "string") wallet = this.#ownWallet = platform.nwcWallet(wallet, { dial, clock, log });
    this.#payment = { wallet, budget: toBudget(budget), attempts, clock };
    this.#signer = signer;
    this.#clock = clock;
    this.#log = log;
    this.#relays = new RelaySet(relayUrls(options.relays), {
      dial,
      clock,
      log,
      verify: platform.verify,
      sign: (auth) => signer.signEvent(auth),
    });
    this.#router = new ReplyRouter(this.#relays, clock);
  }

  /** Returns the nodes and plain NIP-90 providers that are announced now, newest first. */
  async discover({ kinds, providers, signal }: DiscoverOptions = {}): Promise<Listing[]> {
    this.#checkOpen(signal);
    const filter = {
      kinds: [ANNOUNCEMENT],
      ...(kinds && { "#k": kinds.map(String) }),
      ...(providers && { authors: providers.map((key) => providerKey(key)) }),
    };
    return currentListings(await this.#query(filter, signal), this.#clock.now());
  }

  /** Returns the actions of the nodes that `discover` finds. */
  async actions(options: DiscoverOptions = {}): Promise<OfferedAction[]> {
    const actions = (await this.discover(options)).flatMap(actionsOf);
    return actions.filter(({ meta }) => options.kinds?.includes(Number(meta.kind)) ?? true);
  }

  /** Returns the action with this `run-on`, name or id. If several providers offer it, name one in `providers`. */
  async find<S extends Sockets = Sockets>(name: string, options?: DiscoverOptions): Promise<OfferedAction<S>> {
    return pickAction(await this.actions(options), name) as OfferedAction<S>;
  }

  /** Returns how others have rated a provider or an agent. */
  async reputation(key: string, options: ReputationOptions = {}): Promise<Reputation> {
    const subject = providerKey(key);
    return (await this.#reputations([subject], options))(subject);
  }

  /**
   * Sorts listings or actions by their providers' reputations, best first, and adds each one's `reputation`. Ties keep
   * their order.
   */
  async rank<Offer extends { pool: string } | { provider: string }>(
    offers: readonly Offer[],
    options: ReputationOptions = {},
  ): Promise<(Offer & { reputation: Reputation })[]> {
    const keyOf = (offer: { pool: string } | { provider: string }): string =>
      "pool" in offer ? offer.pool : offer.provider;
    const reputationOf = await this.#reputations(offers.map(keyOf), options);
    return offers
      .map((offer) => ({ ...offer, reputation: reputationOf(keyOf(offer)) }))
      .sort((a, b) => byReputation(a.reputation, b.reputation));
  }

  /**
   * Requests a job: checks the input against the action's sockets, renders its template and sends the request. Resolves
   * once a relay has it.
   */
  call<S extends Sockets>(action: OfferedAction<S>, input: CallInput<S>, options: CallOptions = {}): Promise<Job> {
    return this.#submit(action.provider, options, (relay) => actionDraft(action, input, relay, this.#clock.now()));
  }

  /** Requests a job from a provider that announces no template. Resolves once a relay has the request. */
  request(request: PlainRequest, options: CallOptions = {}): Promise<Job> {
    return this.#submit(request.provider, options, (relay) => plainDraft(request, relay));
  }

  /**
   * @internal
   * Sends a request that the client neither pays for nor cancels. It is for a caller that has another process pay.
   */
  async requestUnmanaged(
    provider: string,
    draft: RequestDraft,
    options: Pick<CallOptions, "bid" | "signal">,
  ): Promise<Job> {
    const { request, ...call } = await this.#sign(provider, options, () => draft);
    return this.#openCall({ ...call, signal: options.signal }).start(request, call.provider);
  }

  /**
   * @internal
   * Waits for the result of an unencrypted job that was requested earlier, perhaps by another process. It neither pays
   * for the job nor cancels it.
   */
  async resume(job: JobRef, signal?: AbortSignal): Promise<Result> {
    return this.#openCall({ timeout: TIMING.run, signal }).resume(job);
  }

  /** Closes the connections. Jobs that are still open fail with the code `closed`, but are not cancelled. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const call of this.#open) call.abandon(new CallError("closed", "The client was closed first."));
    await waitAtMost(this.#clock, CLOSE_TIMEOUT, Promise.all(this.#cancellations));
    this.#disconnected.abort();
    this.#relays.close();
    this.#ownWallet?.close();
  }

  async #query(filter: Filter, signal?: AbortSignal): Promise<NostrEvent[]> {
    return (await this.#relays.query(filter, { grace: SLOW_RELAY_GRACE, signal }).catch(throwAsCallError)).events;
  }

  async #reputations(keys: string[], { viewer, signal }: ReputationOptions): ReturnType<typeof readReputations> {
    this.#checkOpen(signal);
    const viewerKey = providerKey(viewer ?? (await this.#signer.getPublicKey()), "viewer");
    return readReputations((filter) => this.#query(filter, signal), keys, viewerKey);
  }

  async #submit(key: string, options: CallOptions, draft: (relay: string) => RequestDraft): Promise<Job> {
    const own = this.#payment;
    const { signal, wallet = own.wallet, budget = own.budget, attempts = own.attempts } = options;
    const payment = { ...own, wallet, budget: toBudget(budget), attempts };
    const { request, ...call } = await this.#sign(key, options, draft);
    const payer = new JobPayer(request.id, payment);
    return this.#openCall({ ...call, signal, payer, cancel: () => this.#cancel(request) }).start(
      request,
      call.provider,
    );
  }

  async #sign(
    key: string,
    options: CallOptions,
    draft: (relay: string) => RequestDraft,
  ): Promise<ResolvedCall & { request: NostrEvent }> {
    this.#checkOpen(options.signal);
    const { urls } = this.#relays;
    const call = resolveCallOptions(providerKey(key), options, { signer: this.#signer, urls, now: this.#clock.now() });
    const event = await asInvalidCall(() => buildRequestEvent(draft(urls[0] ?? ""), call.event));
    return { ...call, request: await this.#signer.signEvent(event) };
  }

  #openCall(options: JobCallOptions): JobCall {
    // Checked again after signing, since a signer may have waited for its user.
    this.#checkOpen(options.signal);
    const call = new JobCall(options, { relays: this.#relays, router: this.#router, clock: this.#clock });
    this.#open.add(call);
    call.ended.addEventListener("abort", () => this.#open.delete(call));
    return call;
  }

  /** Publishes a NIP-09 deletion of the request, in the background. */
  #cancel({ id, kind }: NostrEvent): void {
    const publish = async (): Promise<void> => {
      const tags = [
        ["e", id],
        ["k", String(kind)],
      ];
      const deletion = { kind: DELETION, created_at: toSeconds(this.#clock.now()), tags, content: "" };
      const options = { grace: SLOW_RELAY_GRACE, signal: this.#disconnected.signal };
      await this.#relays.publish(await this.#signer.signEvent(deletion), options);
    };
    const cancellation = publish()
      .catch((error: unknown) =>
        this.#log.warn(`Job ${id} may still run, as its cancellation failed: ${messageOf(error)}`),
      )
      .finally(() => this.#cancellations.delete(cancellation));
    this.#cancellations.add(cancellation);
  }

  #checkOpen(signal?: AbortSignal): void {
    signal?.throwIfAborted();
    if (this.#closed) throw new CallError("closed", "The client is closed. Make a new one.");
  }
}

/** Reports input that a socket refuses, or a broken template, as a CallError with the code `invalid`. */
async function asInvalidCall<Value>(work: () => Promise<Value>): Promise<Value> {
  try {
    return await work();
  } catch (cause) {
    if (cause instanceof JobError || cause instanceof SetupError)
      throw new CallError("invalid", cause.message, { cause });
    throw cause;
  }
}
