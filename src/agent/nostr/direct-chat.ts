import { EventEmitter, once } from "node:events";
import { SECOND, systemClock, toSeconds } from "../../base/clock.js";
import { silentLogger } from "../../base/logger.js";
import { withTimeout } from "../../base/timeout.js";
import type { HashedEvent } from "../../nostr/event.js";
import { Identity } from "../../nostr/identity.js";
import { verifyEvent } from "../../nostr/schnorr.js";
import { dialTrusted } from "../../relay-client/dial.js";
import { RelaySet } from "../../relay-client/relay-set.js";
import { DIRECT_MESSAGE } from "../core/kinds.js";
import { NETWORK_TIMEOUT } from "./agent-network.js";
import { MAX_BACKDATING, unwrap, wrap, wrapsFor } from "./nip17.js";

/** A person's side of direct messages (NIP-17) with an agent, on the agent's relays. It stores nothing. */
export class DirectChat {
  readonly pubkey: string;
  readonly #identity: Identity;
  readonly #relays: RelaySet;
  readonly #seen = new Set<string>();
  readonly #unread: HashedEvent[] = [];
  readonly #arrivals = new EventEmitter().setMaxListeners(0);

  /** Connects. Only the messages that arrive from now on are received. */
  static async open(secretKey: Uint8Array, relays: readonly string[]): Promise<DirectChat> {
    const chat = new DirectChat(new Identity(secretKey), relays);
    await chat.#listen().catch((error: unknown) => {
      chat.close();
      throw error;
    });
    return chat;
  }

  private constructor(identity: Identity, relays: readonly string[]) {
    this.pubkey = identity.pubkey;
    this.#identity = identity;
    this.#relays = new RelaySet([...relays], {
      dial: dialTrusted,
      sign: (draft) => identity.sign(draft),
      verify: verifyEvent,
      clock: systemClock,
      log: silentLogger,
    });
  }

  /** Resolves once a relay has the message. */
  async send(to: string, content: string): Promise<void> {
    // The nonce keeps two equal messages of one second apart.
    const tags = [
      ["p", to],
      ["nonce", crypto.randomUUID()],
    ];
    const message = this.#identity.hash({
      kind: DIRECT_MESSAGE,
      created_at: toSeconds(systemClock.now()),
      tags,
      content,
    });
    await this.#relays.publish(wrap(message, this.#identity, to), { grace: SECOND });
  }

  /** Takes the oldest unread message that is wanted, and waits for one if need be. Returns nothing at the time-out. */
  receive(wanted: (message: HashedEvent) => boolean, timeout: number): Promise<string | undefined> {
    const take = async (signal: AbortSignal): Promise<string | undefined> => {
      while (!this.#unread.some(wanted)) await once(this.#arrivals, "message", { signal });
      return this.#unread.splice(this.#unread.findIndex(wanted), 1)[0]?.content;
    };
    return withTimeout(systemClock, timeout, take, "No message came.").catch(() => undefined);
  }

  close(): void {
    this.#relays.close();
  }

  async #listen(): Promise<void> {
    const openedAt = toSeconds(systemClock.now());
    const filter = { ...wrapsFor(this.pubkey), since: openedAt - toSeconds(MAX_BACKDATING) };
    const { events } = await this.#relays.query(filter, { timeout: NETWORK_TIMEOUT });
    for (const { id } of events) this.#seen.add(id);
    this.#relays.follow(filter, {
      since: () => filter.since,
      overlap: MAX_BACKDATING,
      event: (event) => {
        if (this.#seen.has(event.id) || !verifyEvent(event)) return;
        this.#seen.add(event.id);
        const message = unwrap(event, this.#identity);
        if (message) this.#unread.push(message);
        this.#arrivals.emit("message");
      },
    });
  }
}
