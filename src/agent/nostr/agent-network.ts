import { EventEmitter } from "node:events";
import type { AddressGuard } from "../../base/address-guard.js";
import { type Clock, SECOND, sleep, toSeconds } from "../../base/clock.js";
import { LIMITS } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { withTimeout } from "../../base/timeout.js";
import { type EventTemplate, type Filter, type NostrEvent, newestFirst } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import { verifyEvent } from "../../nostr/schnorr.js";
import { Outbox } from "../../outbox/outbox.js";
import { PoolRelays } from "../../pool/routing/pool-relays.js";
import { dialTrusted, guardedDial } from "../../relay-client/dial.js";
import type { PublishResult } from "../../relay-client/relay-link.js";
import type { AgentSettings } from "../core/options.js";
import type { AgentStore } from "../store/agent-store.js";

/** How long a relay may hold the agent up. */
export const NETWORK_TIMEOUT = 5 * SECOND;

export type EventDraft = Omit<EventTemplate, "created_at"> & Partial<EventTemplate>;

export interface AgentNetworkDeps {
  settings: AgentSettings;
  identity: Identity;
  store: AgentStore;
  guard: AddressGuard;
  clock: Clock;
  log: Logger;
}

export class UnreachableError extends Error {
  override readonly name = "UnreachableError";
}

/** An agent's dealings with relays: its own, its groups', and through the address guard those that others name. */
export class AgentNetwork {
  readonly relays: PoolRelays;
  readonly outbox: Outbox;
  readonly #parts: AgentNetworkDeps;
  readonly #receipts = new EventEmitter().setMaxListeners(0);

  constructor(parts: AgentNetworkDeps) {
    const { settings, identity, store, guard, clock, log } = parts;
    const urls = [...new Set([...settings.relays, ...settings.channels.map(({ relay }) => relay)])];
    const dials = { dial: dialTrusted, dialStranger: guardedDial(guard) };
    const relays = new PoolRelays({ urls, ...dials, limits: LIMITS, identity, clock, log });
    const deliver = async (url: string, event: NostrEvent): Promise<PublishResult> => {
      const receipt = await relays.deliver(url, event);
      this.#receipts.emit(event.id, url, receipt);
      return receipt;
    };
    const transport = { deliver, isOwn: (url: string) => relays.isOwn(url) };
    this.relays = relays;
    this.outbox = new Outbox({
      store: store.outboxStore,
      transport,
      clock,
      log,
      sign: async (event) => identity.sign(event).sig,
    });
    this.#parts = parts;
  }

  /** The relays that the operator named, the groups' included. */
  get known(): string[] {
    return [...this.relays.own.keys()];
  }

  /** Signs with the agent's key, and sends. */
  async publish(draft: EventDraft, urls?: readonly string[]): Promise<NostrEvent> {
    const { identity, clock } = this.#parts;
    const event = identity.sign(identity.hash({ created_at: toSeconds(clock.now()), ...draft }));
    await this.send(event, urls);
    return event;
  }

  /** Resolves once a relay has the event, or after a wait: the outbox then goes on trying. Throws if all refuse it. */
  async send(event: NostrEvent, urls: readonly string[] = this.#parts.settings.relays): Promise<void> {
    const { store, clock } = this.#parts;
    const settled = new AbortController();
    const refusals = new Map<string, string>();
    const hear = (url: string, receipt: PublishResult): void => {
      if (receipt.status === "refused") refusals.set(url, `${url}: ${receipt.reason}.`);
      if (receipt.status === "accepted" || refusals.size === urls.length) settled.abort();
    };
    this.#receipts.on(event.id, hear);
    try {
      await store.outboxStore.write((tx) =>
        this.outbox.enqueue(tx, [{ events: [event], destinations: urls, priority: "outcome" }]),
      );
      await sleep(clock, NETWORK_TIMEOUT, settled.signal);
    } finally {
      this.#receipts.off(event.id, hear);
    }
    if (refusals.size === urls.length) throw new Error(["No relay took the event.", ...refusals.values()].join(" "));
  }

  /** The genuine stored events that match, newest first. Throws if no relay answers. */
  async query(filter: Filter, urls?: readonly string[]): Promise<NostrEvent[]> {
    return (await this.#ask(filter, urls)).events;
  }

  /** The event with this id. */
  async find(id: string): Promise<NostrEvent | undefined> {
    return (await this.query({ ids: [id] }, this.known))[0];
  }

  /** The current version of a replaceable event. That there is none takes the word of every relay. */
  async current(filter: Filter): Promise<NostrEvent | undefined> {
    const { events, silent } = await this.#ask(filter);
    if (events[0] || silent.length === 0) return events[0];
    throw new UnreachableError(`${silent.join(", ")} did not answer, and may hold a list that would be overwritten.`);
  }

  close(): void {
    this.outbox.close();
    this.relays.close();
  }

  async #ask(
    filter: Filter,
    urls: readonly string[] = this.#parts.settings.relays,
  ): Promise<{ events: NostrEvent[]; silent: string[] }> {
    const answers = await withTimeout(this.#parts.clock, NETWORK_TIMEOUT, (late) =>
      Promise.all(
        urls.map((url) =>
          this.relays
            .link(url)
            .query(filter, late)
            .catch(() => {}),
        ),
      ),
    );
    const silent = urls.filter((_, index) => !answers[index]);
    if (silent.length === urls.length) throw new UnreachableError(`No relay answered: ${silent.join(", ")}.`);
    const found = new Map<string, NostrEvent>();
    for (const event of answers.flatMap((answer) => answer ?? [])) {
      if (!found.has(event.id) && verifyEvent(event)) found.set(event.id, event);
    }
    // NIP-01: of two with the same date, the lower id stands.
    return {
      events: [...found.values()].sort(newestFirst),
      silent,
    };
  }
}
