import { LRUCache } from "lru-cache";
import { type Clock, SECOND } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { type Limits, TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { retry } from "../../base/retry.js";
import { DELETION } from "../../nip90/kinds.js";
import { addresseesOf, mayAnswer, parseRequest } from "../../nip90/request.js";
import type { NostrEvent } from "../../nostr/event.js";
import { type Store, StoreClosedError } from "../../store/store.js";
import { type Access, SUBMIT_REQUEST } from "../allow-list/access.js";
import type { Admission, IncomingRequest } from "../jobs/admission.js";
import type { JobWriter } from "../jobs/job-writer.js";
import type { Keyring } from "../routing/keyring.js";
import type { ReplyRelays } from "../routing/reply-relays.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";
import { Cancellations } from "./cancellations.js";

/** An event from a relay. It is well-formed, but its id and signature have not been checked. */
export interface ReceivedEvent {
  event: NostrEvent;
  /** Whether the relay sent it as a stored event, rather than live. */
  backlog: boolean;
  /** The URL of the operator's relay that sent it, unless the pool made or looked up the event itself. */
  relay?: string;
}

export interface EventIntakeDeps {
  store: Store;
  writer: JobWriter;
  registry: RunnerRegistry;
  admission: Admission;
  replyRelays: ReplyRelays;
  access: Access;
  keyring: Keyring;
  limits: Limits;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
  verify(event: NostrEvent): boolean;
}

/**
 * Turns events from relays into jobs and cancellations. Checking a signature is expensive, so cheap filters run first.
 */
export class EventIntake {
  readonly #deps: EventIntakeDeps;
  /**
   * The ids already handled. An id is added only after verification, so that a forged copy cannot hide the real event.
   */
  readonly #verified = new LRUCache<string, true>({ max: 10_000 });
  readonly #cancellations: Cancellations;

  constructor(deps: EventIntakeDeps) {
    this.#deps = deps;
    const { store, writer, limits } = deps;
    this.#cancellations = new Cancellations({ store, writer, limits, verify: (event) => this.#verify(event) });
  }

  /** Resolves once every relevant event is stored. */
  async ingest(events: ReceivedEvent[]): Promise<void> {
    const { store, keyring, clock } = this.#deps;
    for (const { event, relay } of events) {
      if (relay && this.#verified.has(event.id)) this.#deps.replyRelays.noteSource(event.id, relay);
    }
    const unseen = events.filter(({ event }) => !this.#verified.has(event.id));
    const deletions = unseen.filter(({ event }) => event.kind === DELETION);
    const requests = unseen.filter(
      ({ event }) =>
        event.kind !== DELETION &&
        Math.abs(event.created_at * SECOND - clock.now()) <= TIMING.clockSkew &&
        (mayAnswer(event, keyring.pool.pubkey) || this.#serviceOf(event)),
    );
    // Only stored events can be ones that we saw before a restart, so live ones skip this database read.
    const ids = requests.flatMap(({ event, backlog }) => (backlog ? [event.id] : []));
    const known = ids.length > 0 ? await store.read((tables) => tables.jobs.known(ids)) : undefined;
    for (const { event, relay } of requests) {
      if (relay && known?.has(event.id)) this.#deps.replyRelays.noteSource(event.id, relay);
    }
    await Promise.all([
      ...deletions.map((received) => this.#cancellations.handle(received.event, this.#sentAt(received))),
      ...requests.filter(({ event }) => !known?.has(event.id)).map((received) => this.#handleRequest(received)),
    ]);
  }

  async #handleRequest(received: ReceivedEvent): Promise<void> {
    const { writer, registry, admission, keyring, clock } = this.#deps;
    const { event } = received;
    const sentAt = this.#sentAt(received);
    if (admission.ignores(event.pubkey, sentAt)) return;
    const service = this.#serviceOf(event);
    const request = parseRequest(event, keyring.of(service), sentAt + TIMING.requestTtl);
    const expired = request.job.expiration <= clock.now();
    const wanted = !expired && (request.unreadable || registry.queuesFor(request.job).length > 0);
    // Any other request matters only if it names us, and then only so that its customer can be told.
    if (!wanted && !(request.job.addressed && admission.mayRefuse(event.pubkey))) return;
    const source = received.relay && this.#deps.replyRelays.noteSource(event.id, received.relay);
    if (!this.#verify(event)) return;
    if (!wanted) admission.countRefusal(request);

    const incoming: IncomingRequest = {
      request,
      service,
      source,
      sentAt,
      own: event.pubkey === keyring.pool.pubkey,
      refusal: expired ? "The request expired before it reached this provider." : undefined,
    };
    if (incoming.own || (await this.#allows(event.pubkey))) return writer.admit(incoming);
    // The customer is not allowed. Refuse only if the request names us: otherwise another provider may serve it.
    if (addresseesOf(event).length > 0)
      await writer.admit({ ...incoming, refusal: "This provider does not serve your key." });
  }

  #sentAt({ event, backlog }: ReceivedEvent): number {
    const now = this.#deps.clock.now();
    return backlog ? Math.min(now, event.created_at * SECOND) : now;
  }

  /** Returns the id of the service that a request is addressed to, unless it is addressed to the pool too. */
  #serviceOf(event: NostrEvent): string | undefined {
    const { registry, keyring } = this.#deps;
    const named = registry.services.size > 0 ? addresseesOf(event) : [];
    return named.includes(keyring.pool.pubkey)
      ? undefined
      : named.map((key) => registry.services.get(key)).find(Boolean);
  }

  /** Returns true the first time that it sees a valid event. */
  #verify(event: NostrEvent): boolean {
    if (this.#verified.has(event.id) || !this.#deps.verify(event)) return false;
    this.#verified.set(event.id, true);
    return true;
  }

  /** Asks the allow-list, and retries while it is unavailable. Guessing would lose a request or let a stranger in. */
  #allows(customer: string): Promise<boolean> {
    const { access, clock, log, signal } = this.#deps;
    const when = (error: unknown, failures: number): boolean => {
      if (failures === 1) log.warn(`A request waits for the allow-list: ${messageOf(error)}`);
      return true;
    };
    // Every error is retried, so this rejects only when the pool is closing.
    return retry(clock, () => access.allows(customer, SUBMIT_REQUEST), { when, signal }).catch(() => {
      throw new StoreClosedError();
    });
  }
}
