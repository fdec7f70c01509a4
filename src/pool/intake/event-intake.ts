import { LRUCache } from "lru-cache";
import { backoff } from "../../base/backoff.js";
import { type Clock, SECOND, sleep } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { type Limits, TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { DELETION } from "../../nip90/kinds.js";
import { addresseesOf, mayAnswer, parseRequest } from "../../nip90/request.js";
import type { NostrEvent } from "../../nostr/event.js";
import { type Store, StoreClosedError } from "../../store/store.js";
import { type Access, SUBMIT_REQUEST } from "../allow-list/access.js";
import type { Admission, IncomingRequest } from "../jobs/admission.js";
import type { JobWriter } from "../jobs/job-writer.js";
import type { Keyring } from "../routing/keyring.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";
import { Cancellations } from "./cancellations.js";

/** An event as a relay gave it: of the right shape, and otherwise not to be trusted. */
export interface ReceivedEvent {
  event: NostrEvent;
  /** It was stored on the relay, rather than sent just now. */
  backlog: boolean;
}

export interface EventIntakeDeps {
  store: Store;
  writer: JobWriter;
  registry: RunnerRegistry;
  admission: Admission;
  access: Access;
  keyring: Keyring;
  limits: Limits;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
  verify(event: NostrEvent): boolean;
}

/** Turns relays' events into jobs and cancellations. Verifying is the dearest check, so it comes last. */
export class EventIntake {
  readonly #deps: EventIntakeDeps;
  /** Ids enter only once verified, so that a forged copy cannot hide the real event. */
  readonly #verified = new LRUCache<string, true>({ max: 10_000 });
  readonly #cancellations: Cancellations;

  constructor(deps: EventIntakeDeps) {
    this.#deps = deps;
    const { store, writer, limits } = deps;
    this.#cancellations = new Cancellations({ store, writer, limits, verify: (event) => this.#verify(event) });
  }

  /** Resolves once all that matters in the deliveries is stored. */
  async ingest(deliveries: ReceivedEvent[]): Promise<void> {
    const { store, keyring, clock } = this.#deps;
    const unseen = deliveries.filter(({ event }) => !this.#verified.has(event.id));
    const deletions = unseen.filter(({ event }) => event.kind === DELETION);
    const requests = unseen.filter(
      ({ event }) =>
        event.kind !== DELETION &&
        Math.abs(event.created_at * SECOND - clock.now()) <= TIMING.clockSkew &&
        (mayAnswer(event, keyring.pool.pubkey) || this.#serviceOf(event)),
    );
    // A relay sends an event live only as it gets it, so what an earlier process has stored comes in a backlog.
    const ids = requests.flatMap(({ event, backlog }) => (backlog ? [event.id] : []));
    const known = ids.length > 0 ? await store.read((tables) => tables.jobs.known(ids)) : undefined;
    await Promise.all([
      ...deletions.map((delivery) => this.#cancellations.take(delivery.event, this.#sentAt(delivery))),
      ...requests.filter(({ event }) => !known?.has(event.id)).map((delivery) => this.#request(delivery)),
    ]);
  }

  async #request(delivery: ReceivedEvent): Promise<void> {
    const { writer, registry, admission, keyring, clock } = this.#deps;
    const { event } = delivery;
    const sentAt = this.#sentAt(delivery);
    if (admission.ignores(event.pubkey, sentAt)) return;
    const service = this.#serviceOf(event);
    const request = parseRequest(event, keyring.of(service), sentAt + TIMING.requestTtl);
    const wanted = request.unreadable || registry.queuesFor(request.job).length > 0;
    if (!wanted || request.job.expiration <= clock.now() || !this.#verify(event)) return;

    const incoming: IncomingRequest = { request, service, sentAt, own: event.pubkey === keyring.pool.pubkey };
    if (incoming.own || (await this.#allows(event.pubkey))) return writer.admit(incoming);
    // A request that names no provider is someone else's to answer.
    if (addresseesOf(event).length > 0)
      await writer.admit({ ...incoming, refusal: "This provider does not serve your key." });
  }

  #sentAt({ event, backlog }: ReceivedEvent): number {
    const now = this.#deps.clock.now();
    return backlog ? Math.min(now, event.created_at * SECOND) : now;
  }

  /** The service that a request names, unless it names the pool too. */
  #serviceOf(event: NostrEvent): string | undefined {
    const { registry, keyring } = this.#deps;
    const named = registry.services.size > 0 ? addresseesOf(event) : [];
    return named.includes(keyring.pool.pubkey)
      ? undefined
      : named.map((key) => registry.services.get(key)).find(Boolean);
  }

  #verify(event: NostrEvent): boolean {
    if (this.#verified.has(event.id) || !this.#deps.verify(event)) return false;
    this.#verified.set(event.id, true);
    return true;
  }

  /** While the allow-list cannot be asked, the request waits: to guess would either lose it or let a stranger in. */
  async #allows(customer: string): Promise<boolean> {
    const { access, clock, log, signal } = this.#deps;
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        return await access.allows(customer, SUBMIT_REQUEST);
      } catch (error) {
        if (failures === 1) log.warn(`A request waits for the allow-list: ${messageOf(error)}`);
        await sleep(clock, backoff(failures), signal);
      }
    }
    throw new StoreClosedError();
  }
}
