import { isEphemeralKind } from "nostr-tools/kinds";
import { type Clock, toSeconds } from "../base/clock.js";
import { parseJson } from "../base/json.js";
import { type NostrEvent, newestFirst, toEvent } from "../nostr/event.js";
import { verifyEvent } from "../nostr/schnorr.js";
import { ConnectionSubscriptions } from "./connection-subscriptions.js";
import { EventStore } from "./event-store.js";
import { DEFAULT_LIMITS, type RelayLimits } from "./limits.js";
import type { ParsedFilter } from "./parsed-filter.js";
import { RelayRefusal } from "./relay-refusal.js";
import { type StoredEvent, toStoredEvent } from "./stored-event.js";

export interface MemoryRelayOptions {
  clock: Clock;
  verify?: (event: NostrEvent) => boolean;
  limits?: Partial<RelayLimits>;
}

export interface MemoryRelayConnection {
  /** Handles one message from the client. Every answer is sent before it returns. */
  receive(text: string): void;
  close(): void;
}

interface Client {
  send(text: string): void;
  subscriptions: ConnectionSubscriptions;
}

/**
 * An in-memory Nostr relay (NIP-01, NIP-09 and NIP-40). It has no transport of its own: `startRelay` serves it over
 * WebSocket.
 */
export class MemoryRelay {
  readonly limits: RelayLimits;
  readonly #clock: Clock;
  readonly #verify: (event: NostrEvent) => boolean;
  readonly #store: EventStore;
  readonly #clients = new Set<Client>();

  constructor({ clock, verify = verifyEvent, limits }: MemoryRelayOptions) {
    this.limits = { ...DEFAULT_LIMITS, ...limits };
    this.#clock = clock;
    this.#verify = verify;
    this.#store = new EventStore(this.limits);
  }

  connect(send: (text: string) => void): MemoryRelayConnection {
    const isOpen = (): boolean => this.#clients.has(client);
    const client: Client = {
      send: (text) => isOpen() && send(text),
      subscriptions: new ConnectionSubscriptions(this.limits),
    };
    this.#clients.add(client);
    return {
      receive: (text) => isOpen() && this.#receive(client, text),
      close: () => this.#clients.delete(client),
    };
  }

  #receive(client: Client, text: string): void {
    const [type, subject, ...filters] = parseArray(text);
    const bytes = Buffer.byteLength(text);
    const id = typeof subject === "string" ? subject : undefined;
    // A REQ ends the subscription that had its id, even if it is then refused.
    if ((type === "REQ" || type === "CLOSE") && id !== undefined) client.subscriptions.close(id);
    try {
      if (bytes > this.limits.messageBytes) {
        throw new RelayRefusal(
          "invalid",
          `a message may have ${this.limits.messageBytes} bytes; this one has ${bytes}`,
        );
      }
      if (type === "EVENT") this.#publish(client, subject);
      else if (type === "REQ" && id !== undefined)
        this.#answer(client, id, client.subscriptions.open(id, filters, bytes));
      else if (type !== "CLOSE" || id === undefined) {
        throw new RelayRefusal(
          "invalid",
          'a message must be ["EVENT", event], ["REQ", id, filter, ...] or ["CLOSE", id]',
        );
      }
    } catch (error) {
      if (!(error instanceof RelayRefusal)) throw error;
      client.send(JSON.stringify([...refusalHead(type, subject), error.message]));
    }
  }

  #publish(sender: Client, value: unknown): void {
    const event = toEvent(value);
    if (!event) throw new RelayRefusal("invalid", "a field of the event is missing or has the wrong form");
    if (!this.#verify(event)) throw new RelayRefusal("invalid", "the id or the signature is wrong");
    const entry = toStoredEvent(event);
    const { eventBytes, tagBytes } = this.limits;
    const bytes = Buffer.byteLength(entry.json);
    if (bytes > eventBytes)
      throw new RelayRefusal("invalid", `event too large: ${bytes} bytes, of ${eventBytes} allowed`);
    if (event.tags.some(([name, value = ""]) => name?.length === 1 && Buffer.byteLength(value) > tagBytes)) {
      throw new RelayRefusal("invalid", `tag val too large: a single-letter tag's value may have ${tagBytes} bytes`);
    }
    if (entry.expiration <= toSeconds(this.#clock.now())) throw new RelayRefusal("invalid", "the event has expired");

    const isNew = isEphemeralKind(entry.kind) || this.#store.add(entry);
    sender.send(`["OK","${entry.id}",true,"${isNew ? "" : "duplicate: this event or a newer version is stored"}"]`);
    if (!isNew) return;
    for (const client of this.#clients) {
      for (const id of client.subscriptions.matching(entry)) client.send(eventMessage(id, entry));
    }
  }

  #answer(client: Client, id: string, queries: ParsedFilter[]): void {
    const now = toSeconds(this.#clock.now());
    const entries = new Set(queries.flatMap((query) => this.#store.find(query, now)));
    // An answer is sent all at once, so one that filled the send buffer would cut off even the fastest reader.
    let room = this.limits.sendBufferBytes / 2;
    for (const entry of [...entries].sort(newestFirst)) {
      room -= entry.bytes;
      if (room < 0) {
        const notice = `rate-limited: the answer to ${id} is too large; ask for the older events with "until"`;
        client.send(JSON.stringify(["NOTICE", notice]));
        break;
      }
      client.send(eventMessage(id, entry));
    }
    client.send(JSON.stringify(["EOSE", id]));
  }
}

function parseArray(text: string): unknown[] {
  const value = parseJson(text);
  return Array.isArray(value) ? value : [];
}

function eventMessage(subscriptionId: string, { json }: StoredEvent): string {
  return `["EVENT",${JSON.stringify(subscriptionId)},${json}]`;
}

/**
 * Starts a refusal as the message that the client waits for, CLOSED or OK. If its message had no usable id, that is a
 * NOTICE.
 */
function refusalHead(type: unknown, subject: unknown): unknown[] {
  if (type === "REQ" && typeof subject === "string") return ["CLOSED", subject];
  const id = (subject as { id?: unknown } | null | undefined)?.id;
  return type === "EVENT" && typeof id === "string" ? ["OK", id, false] : ["NOTICE"];
}
