import { EventEmitter } from "node:events";
import type { AddressGuard } from "../../base/address-guard.js";
import { type Clock, SECOND, sleep, toSeconds } from "../../base/clock.js";
import { LIMITS } from "../../base/limits.js";
import { type Logger, silentLogger } from "../../base/logger.js";
import type { EventTemplate, Filter, NostrEvent } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import { verifyEvent } from "../../nostr/schnorr.js";
import { Outbox } from "../../outbox/outbox.js";
import type { DeliveryResult } from "../../outbox/outbox-deps.js";
import { RelayTransport } from "../../outbox/relay-transport.js";
import { dialTrusted, guardedDial } from "../../relay-client/dial.js";
import { withNamedRelays } from "../../relay-client/named-relays.js";
import type { PublishResult } from "../../relay-client/relay-link.js";
import { RelaySet } from "../../relay-client/relay-set.js";
import type { AgentSettings } from "../core/options.js";
import type { AgentStore } from "../store/agent-store.js";

/** The longest that the agent waits for a relay or a web server. */
export const NETWORK_TIMEOUT = 5 * SECOND;

/** An event that is not yet signed. Without `created_at`, it gets the current time. */
export type EventDraft = Omit<EventTemplate, "created_at"> & Partial<EventTemplate>;

/** @internal */
export interface AgentNetworkDeps {
  settings: Pick<AgentSettings, "relays" | "channels">;
  identity: Identity;
  outboxStore: AgentStore["outboxStore"];
  guard: AddressGuard;
  clock: Clock;
  log: Logger;
}

/**
 * Publishes and queries events for an agent, as `runtime.network`. A relay that the operator did not name is reached
 * through the address guard. These methods are for writing actions, and do not pass the policy themselves.
 *
 * @example
 * ```ts
 * import { Action } from "openagents-node/agent";
 *
 * export const greet = Action({
 *   type: "greet",
 *   handler: async ({ runtime }) => (await runtime.network.publish({ kind: 1, content: "GM", tags: [] })).id,
 * });
 * ```
 */
export class AgentNetwork {
  /** @internal */
  readonly relays: RelaySet;
  readonly #deps: AgentNetworkDeps;
  readonly #outbox: Outbox;
  /** Emits each relay's answer to a published event, under that event's id. */
  readonly #answers = new EventEmitter().setMaxListeners(0);

  /** @internal */
  constructor(deps: AgentNetworkDeps) {
    const { settings, identity, outboxStore, guard, clock, log } = deps;
    this.#deps = deps;
    this.relays = new RelaySet([...new Set([...settings.relays, ...settings.channels.map(({ relay }) => relay)])], {
      dial: dialTrusted,
      // An address may come from an encrypted request, so it stays out of the log.
      external: { dial: guardedDial(guard), log: silentLogger },
      sign: (draft) => identity.sign(draft),
      verify: verifyEvent,
      clock,
      log,
    });
    const transport = new RelayTransport(this.relays);
    const deliver = async (url: string, event: NostrEvent): Promise<DeliveryResult> => {
      const result = await transport.deliver(url, event);
      this.#answers.emit(event.id, url, result);
      return result;
    };
    this.#outbox = new Outbox({
      store: outboxStore,
      transport: { deliver, holds: (url, id) => transport.holds(url, id), isOwn: (url) => transport.isOwn(url) },
      sign: async (event) => identity.sign(event).sig,
      clock,
      log,
    });
  }

  /** The relays that the operator named, including those of the agent's groups. */
  get known(): readonly string[] {
    return this.relays.urls;
  }

  /** Signs an event with the agent's key, and sends it as `send` does. */
  async publish(draft: EventDraft, urls?: readonly string[]): Promise<NostrEvent> {
    const { identity, clock } = this.#deps;
    const event = identity.sign(identity.hash({ created_at: toSeconds(clock.now()), ...draft }));
    await this.send(event, urls);
    return event;
  }

  /**
   * Stores a signed event and sends it, by default to the agent's relays. Resolves once one relay has accepted it, or
   * after 5 seconds, in which case it is retried in the background. Throws if every relay refuses it.
   */
  async send(event: NostrEvent, urls: readonly string[] = this.#deps.settings.relays): Promise<void> {
    const { outboxStore, clock } = this.#deps;
    const settled = new AbortController();
    const refusals = new Map<string, string>();
    const onAnswer = (url: string, result: PublishResult): void => {
      if (result.status === "refused") refusals.set(url, `${url}: ${result.reason}.`);
      if (result.status === "accepted" || refusals.size === urls.length) settled.abort();
    };
    this.#answers.on(event.id, onAnswer);
    try {
      await outboxStore.write((tx) =>
        this.#outbox.enqueue(tx, [{ events: [event], destinations: urls, priority: "outcome" }]),
      );
      await sleep(clock, NETWORK_TIMEOUT, settled.signal);
    } finally {
      this.#answers.off(event.id, onAnswer);
    }
    if (refusals.size === urls.length) throw new Error(["No relay took the event.", ...refusals.values()].join(" "));
  }

  /** The matching events, verified and newest first, by default from the agent's relays. Throws if no relay answers. */
  async query(filter: Filter, urls: readonly string[] = this.#deps.settings.relays): Promise<NostrEvent[]> {
    return (await this.relays.query(filter, { urls, timeout: NETWORK_TIMEOUT })).events;
  }

  /** The event with this id, from any of the known relays. */
  async find(id: string): Promise<NostrEvent | undefined> {
    return (await this.query({ ids: [id] }, this.known))[0];
  }

  /**
   * The current version of a replaceable event. If none is found and a relay did not answer, it throws: that relay may
   * hold a version, which a new one would overwrite.
   */
  async current(filter: Filter): Promise<NostrEvent | undefined> {
    const urls = this.#deps.settings.relays;
    const { events, failures } = await this.relays.query(filter, { urls, timeout: NETWORK_TIMEOUT });
    if (events[0] || failures.length === 0) return events[0];
    const silent = failures.map(({ url }) => url).join(", ");
    throw new Error(`${silent} did not answer, and may hold a list that would be overwritten.`);
  }

  /**
   * The agent's relays, plus the valid addresses among those that someone else named. A list that is too long adds none.
   * @internal
   */
  destinations(named: readonly string[]): string[] {
    const others = withNamedRelays([], named, LIMITS.relaysPerRequest).filter((url) => !this.relays.has(url));
    return [...this.#deps.settings.relays, ...others];
  }

  /**
   * Resumes sending the events that an earlier run left in the outbox.
   * @internal
   */
  start(): Promise<void> {
    return this.#outbox.start();
  }

  /**
   * Periodic upkeep of the outbox and of idle connections.
   * @internal
   */
  async sweep(): Promise<void> {
    await this.#outbox.sweep();
    this.relays.closeIdle();
  }

  /** @internal */
  close(): void {
    this.#outbox.close();
    this.relays.close();
  }
}
