import { generateSecretKey } from "nostr-tools/pure";
import { bytesToHex } from "nostr-tools/utils";
import { type Clock, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { TIMING } from "../base/limits.js";
import { type Logger, silentLogger } from "../base/logger.js";
import { waitAtMost } from "../base/timeout.js";
import { cancellationEvent } from "../nip90/cancellation.js";
import type { Listing } from "../nip90/listing.js";
import { byReputation, type Reputation } from "../nip90/reputation.js";
import { isEncrypted } from "../nip90/request.js";
import { buildRequestEvent, type RequestDraft } from "../nip90/request-event.js";
import type { Filter, NostrEvent } from "../nostr/event.js";
import { RelaySet } from "../relay-client/relay-set.js";
import { isPublishable } from "../relay-client/url.js";
import type { Sockets } from "../template/sockets.js";
import type { Wallet } from "../wallet/wallet.js";
import { type OfferedAction, pickAction } from "./actions.js";
import { Attachments } from "./attachments.js";
import { asInvalidCall, CallError, throwAsCallError } from "./call-error.js";
import { withReadableJobs } from "./chained-inputs.js";
import { ClientPayments } from "./client-payments.js";
import { Directory } from "./directory.js";
import { actionDraft, type CallInput, type PlainRequest, plainDraft } from "./drafts.js";
import { canBeEncrypted, chooseEncryption, type ProviderEncryption } from "./encryption.js";
import type { Job } from "./job.js";
import { JobCall, type JobCallOptions } from "./job-call.js";
import { type JobHandle, toJobHandle } from "./job-handle.js";
import { providerKey, secretKeySigner } from "./keys.js";
import {
  type CallOptions,
  type ClientOptions,
  checkTimeout,
  type DiscoverOptions,
  decryptFrom,
  type ReputationOptions,
  type ResolvedCall,
  type ResumeOptions,
  relayUrls,
  resolveCallOptions,
} from "./options.js";
import { platform } from "./platform.js";
import { ProviderFiles } from "./provider-files.js";
import { RefundClaims, type RefundClaimsDeps, sendClaim } from "./refund-claims.js";
import { SLOW_RELAY_GRACE } from "./relay-wait.js";
import { type JobRef, ReplyRouter } from "./reply-router.js";
import type { Result } from "./reply-stream.js";
import { readReputations } from "./reputations.js";
import type { Signer } from "./signer.js";

/** How long closing waits for cancellations and refund claims to reach a relay. */
const CLOSE_TIMEOUT = 5 * SECOND;

/** A provider, and what it has announced of the job that it is asked for. */
interface ProviderTerms extends ProviderEncryption {
  provider: string;
  price?: Listing["price"];
}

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
  /** In hex. Set only if the client generated the key, which would otherwise be lost with it. */
  readonly #secretKey?: string;
  readonly #payments: ClientPayments;
  readonly #fileFetch?: typeof fetch;
  readonly #directory: Directory;
  /** A wallet that the client opened from a URL, and so must close. */
  readonly #ownWallet?: Wallet;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #relays: RelaySet;
  readonly #router: ReplyRouter;
  readonly #open = new Set<JobCall>();
  /** The cancellations and refund claims that are on their way. */
  readonly #sending = new Set<Promise<unknown>>();
  readonly #disconnected = new AbortController();
  #closed = false;

  constructor(options: ClientOptions) {
    this.#secretKey = options.signer ? undefined : bytesToHex(generateSecretKey());
    const {
      signer = secretKeySigner(this.#secretKey),
      log = silentLogger,
      clock = platform.clock,
      dial = platform.dial,
    } = options;
    let { wallet } = options;
    if (typeof wallet === "string") wallet = this.#ownWallet = platform.nwcWallet(wallet, { dial, clock, log });
    this.#fileFetch = options.fileFetch;
    this.#directory = new Directory((filter, signal) => this.#query(filter, signal), clock);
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
    this.#payments = new ClientPayments(
      { ...options, wallet },
      {
        relays: this.#relays,
        directory: this.#directory,
        fetch: options.fetch ?? platform.fetch,
        clock,
        log,
        signal: this.#disconnected.signal,
        keepOpen: (work) => this.#keepOpen(work),
      },
    );
  }

  /**
   * Returns the nodes and plain NIP-90 providers that are announced now, newest first and stopped nodes last. Replicas
   * count as one.
   */
  async discover(options: DiscoverOptions = {}): Promise<Listing[]> {
    this.#checkOpen(options.signal);
    return this.#directory.discover(options);
  }

  /** Returns the actions that are announced now. Each has a name that is unique among its provider's. */
  async actions(options: DiscoverOptions = {}): Promise<OfferedAction[]> {
    this.#checkOpen(options.signal);
    return this.#directory.actions(options);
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
    const offer = { provider: action.provider, encryption: action.encryption, price: action.price, isPool: true };
    return this.#submit(offer, input, options, (ready, relay, attachments) =>
      actionDraft(action, attachments.fromInput(action.sockets, ready), relay, this.#clock.now()),
    );
  }

  /** Requests a job from a provider that announces no template. Resolves once a relay has the request. */
  async request(request: PlainRequest, options: CallOptions = {}): Promise<Job> {
    this.#checkOpen(options.signal);
    return this.#submit(await this.#offerFor(request, options), request, options, (ready, relay, attachments) =>
      plainDraft(attachments.fromRequest(ready), relay),
    );
  }

  /**
   * Comes back to a job, which may have been requested by another process. Resolves once the replies that it has had so
   * far are read. It never pays an invoice twice, and never cancels the job.
   */
  async resume(saved: JobHandle, options: ResumeOptions = {}): Promise<Job> {
    const { signal, timeout = TIMING.run } = options;
    checkTimeout(timeout);
    const handle = toJobHandle(saved);
    const { request, provider } = handle;
    const signer = this.#signerOf(handle);
    const confidential = isEncrypted(request);
    if (confidential && (await signer.getPublicKey()) !== request.pubkey) {
      throw new CallError("invalid", `The job is encrypted for the key ${request.pubkey}. Resume it with that key.`);
    }
    const decrypt = confidential ? decryptFrom(provider, signer) : undefined;
    const paying = this.#payments.forJob(handle, signer, options);
    const files = this.#filesOf(provider, options);
    return this.#openCall({ timeout, signal, decrypt, files, confidential, ...paying }).resume(handle);
  }

  /** Asks a job's provider to stop it, also if the job was resumed. Resolves once a relay has the cancellation. */
  async cancel(saved: JobHandle): Promise<void> {
    this.#checkOpen();
    const handle = toJobHandle(saved);
    const { request } = handle;
    const signer = this.#signerOf(handle);
    if ((await signer.getPublicKey()) !== request.pubkey) {
      throw new CallError("invalid", `Only the key that asked for the job can cancel it: ${request.pubkey}.`);
    }
    await this.#publishDeletion(request, signer).catch(throwAsCallError);
  }

  /**
   * Tells a job's provider where to send what it owes: to a Lightning address, or to an invoice for that amount.
   * An invoice for another amount is refused. Resolves once a relay has the claim. A client with a wallet does this by
   * itself.
   */
  async claimRefund(saved: JobHandle, to: string): Promise<void> {
    this.#checkOpen();
    const handle = toJobHandle(saved);
    const claims = new RefundClaims(handle, this.#claimDeps(this.#signerOf(handle)));
    await claims.checkAmount(to);
    await claims.send(to);
  }

  /**
   * Tells a pool where to send all that it owes this client's signer, now and later. It names no job, so it serves for
   * ContextVM calls too. An invoice gets only one job's debt, of exactly its amount. Resolves once a relay has the claim.
   */
  async claimAllRefunds(pool: string, to: string): Promise<void> {
    const provider = providerKey(pool);
    await this.claimUnmanaged(provider, provider, to);
  }

  /**
   * @internal
   * Claims the refund of a job of which only the id is known.
   */
  async claimUnmanaged(job: string, provider: string, to: string): Promise<void> {
    this.#checkOpen();
    await sendClaim({ job, provider }, to, this.#claimDeps(this.#signer));
  }

  /**
   * @internal
   * Sends a request that the client neither pays for nor cancels. It is for a caller that has another process sign
   * and pay.
   */
  async requestUnmanaged(
    provider: string,
    draft: RequestDraft,
    options: Pick<CallOptions, "bid" | "signal">,
    sign?: Signer["signEvent"],
  ): Promise<Job> {
    const { request, ...call } = await this.#sign(provider, options, draft, sign);
    const files = this.#filesOf(call.provider, options);
    return this.#openCall({ ...call, files, signal: options.signal }).start({ request, provider: call.provider });
  }

  /**
   * @internal
   * Waits for the result of an unencrypted job that was requested earlier, perhaps by another process. It neither pays
   * for the job nor cancels it.
   */
  async awaitResult(job: JobRef, signal?: AbortSignal): Promise<Result> {
    return this.#openCall({ timeout: TIMING.run, signal, files: this.#filesOf(job.provider, { signal }) }).awaitResult(
      job,
    );
  }

  /** Closes the connections. Jobs that are still open fail with the code `closed`, but are not cancelled. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const call of this.#open) call.abandon(new CallError("closed", "The client was closed first."));
    await waitAtMost(this.#clock, CLOSE_TIMEOUT, Promise.all(this.#sending));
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

  /** Looks up what a provider announces for a plain request's kind. */
  async #offerFor({ provider: key, kind }: PlainRequest, { encrypt, signal }: CallOptions): Promise<ProviderTerms> {
    const provider = providerKey(key);
    const listings = await this.#directory.listingsOf(provider, signal).catch((error: unknown) => {
      signal?.throwIfAborted();
      if (encrypt !== undefined) return [];
      const why =
        "So it cannot be told whether the provider can decrypt. Try again, or turn encryption on or off yourself.";
      throw new CallError("unreachable", `${messageOf(error)} ${why}`, { cause: error });
    });
    const { encryption } = listings.find((listing) => listing.encryption) ?? {};
    const { price } = listings.find(({ kinds }) => kinds.includes(kind)) ?? {};
    return { provider, encryption, price, isPool: listings.some(({ actions }) => actions.length > 0) };
  }

  async #submit<Input>(
    offer: ProviderTerms,
    input: Input,
    options: CallOptions,
    toDraft: (input: Input, relay: string, attachments: Attachments) => RequestDraft,
  ): Promise<Job> {
    const { signal } = options;
    const provider = providerKey(offer.provider);
    const hint = this.#relays.urls.find(isPublishable) ?? "";
    const draftFor = async (encrypted: boolean): Promise<[RequestDraft, Attachments]> => {
      const attachments = new Attachments(encrypted);
      const ready = await withReadableJobs(input, { provider, encrypted, signer: this.#signer, signal });
      return asInvalidCall(async () => [toDraft(ready, hint, attachments), attachments]);
    };
    let encrypt = chooseEncryption(options.encrypt, offer, this.#signer);
    let [draft, attachments] = await draftFor(Boolean(encrypt));
    if (encrypt && !options.encrypt && !canBeEncrypted(draft)) {
      encrypt = false;
      [draft, attachments] = await draftFor(false);
    }
    const files = this.#filesOf(provider, { ...options, encrypt });
    draft = await asInvalidCall(() => files.upload(draft, attachments));
    const bid = options.bid ?? this.#payments.defaultBid(offer.price, options);
    const { request, ...call } = await this.#sign(provider, { ...options, encrypt, bid }, draft);
    if (!encrypt && options.encrypt === undefined) this.#log.info(`The request of job ${request.id} is public.`);
    const price = !bid && typeof offer.price === "number" ? offer.price : undefined;
    const handle = { request, provider, secretKey: this.#secretKey, price };
    await options.beforeSend?.(handle);
    return this.#openCall({
      ...call,
      files,
      ...(!options.detached && this.#payments.forJob(handle, this.#signer, options, { bid, price: offer.price })),
      signal,
      confidential: Boolean(options.encrypt),
      cancel: () => this.#cancel(request),
    }).start(handle);
  }

  #filesOf(provider: string, options: CallOptions): ProviderFiles {
    const deps = { relays: this.#relays, signer: this.#signer, clock: this.#clock, fetch: this.#fileFetch };
    return new ProviderFiles(provider, options, deps);
  }

  /** Returns the signer of a saved job: the key in its handle, or else the client's own. */
  #signerOf({ secretKey }: JobHandle): Signer {
    return secretKey ? secretKeySigner(secretKey) : this.#signer;
  }

  #claimDeps(signer: Signer): RefundClaimsDeps {
    return { signer, relays: this.#relays, clock: this.#clock, signal: this.#disconnected.signal };
  }

  async #sign(
    key: string,
    options: CallOptions,
    draft: RequestDraft,
    sign: Signer["signEvent"] = (event) => this.#signer.signEvent(event),
  ): Promise<ResolvedCall & { request: NostrEvent }> {
    this.#checkOpen(options.signal);
    const { urls } = this.#relays;
    const call = resolveCallOptions(providerKey(key), options, { signer: this.#signer, urls, now: this.#clock.now() });
    const event = await asInvalidCall(() => buildRequestEvent(draft, call.event));
    return { ...call, request: await sign(event) };
  }

  #openCall(options: JobCallOptions): JobCall {
    // Checked again after signing, since a signer may have waited for its user.
    this.#checkOpen(options.signal);
    const call = new JobCall(options, { relays: this.#relays, router: this.#router, clock: this.#clock });
    this.#open.add(call);
    call.ended.addEventListener("abort", () => this.#open.delete(call));
    return call;
  }

  /** Publishes a NIP-09 deletion of the request. */
  async #publishDeletion(request: NostrEvent, signer: Signer): Promise<void> {
    const deletion = cancellationEvent(request, this.#clock.now());
    const options = { grace: SLOW_RELAY_GRACE, signal: this.#disconnected.signal };
    await this.#relays.publish(await signer.signEvent(deletion), options);
  }

  /** Cancels a job in the background. */
  #cancel(request: NostrEvent): void {
    this.#keepOpen(
      this.#publishDeletion(request, this.#signer).catch((error: unknown) =>
        this.#log.warn(`Job ${request.id} may still run, as its cancellation failed: ${messageOf(error)}`),
      ),
    );
  }

  /** Has `close` wait a while for work that never rejects. */
  #keepOpen(work: Promise<unknown>): void {
    this.#sending.add(work);
    void work.then(() => this.#sending.delete(work));
  }

  #checkOpen(signal?: AbortSignal): void {
    signal?.throwIfAborted();
    if (this.#closed) throw new CallError("closed", "The client is closed. Make a new one.");
  }
}
