import { EventEmitter, once } from "node:events";
import type { AddressInfo, Socket } from "node:net";
import { matchFilters } from "nostr-tools/filter";
import { isAddressableKind, isReplaceableKind } from "nostr-tools/kinds";
import { type WebSocket, WebSocketServer } from "ws";
import { MINUTE } from "../src/base/clock.js";
import { EPHEMERAL_GIFT_WRAP, MESSAGE } from "../src/contextvm/messages.js";
import { FEEDBACK, GENERIC_REQUEST, resultKind } from "../src/nip90/kinds.js";
import { type Filter, type NostrEvent, tagValue } from "../src/nostr/event.js";
import type { SignedRequest } from "./requests.js";

/** How long the provider may go without a result. It is long because none comes while a large queue is being stored. */
const STALL_TIMEOUT = 3 * MINUTE;
/** More unanswered requests than this are a queue that the pool has stored. */
const MAX_STORED = 100;

interface Subscriber {
  id: string;
  filters: Filter[];
  send(text: string): void;
}

/**
 * A minimal relay that also plays the customers. It shares the processor with what is measured, so it verifies nothing,
 * and stores only announcements. A request counts as arrived when it is written to the provider's socket.
 */
export class BenchRelay {
  readonly #server = new WebSocketServer({ host: "127.0.0.1", port: 0, skipUTF8Validation: true });
  readonly #events = new EventEmitter();
  readonly #unanswered = new Map<string, SignedRequest>();
  /** The encrypted results. Decrypting is the customers' work, so they are checked after the measurement. */
  readonly #encrypted: [request: SignedRequest, content: string][] = [];
  /** The ids of the requests that programs have published. Those programs check the replies themselves. */
  readonly #published = new Set<string>();
  readonly #announcements: NostrEvent[] = [];
  readonly #subscriptions = new Set<Subscriber>();
  /** The wrapped replies. Opening one costs as much as making it, so they are checked after the measurement. */
  readonly wraps: NostrEvent[] = [];
  /** The provider's live subscription for each kind of event. */
  readonly #subscribers = new Map<number, Subscriber>();
  /** Called with each invoice that a job is to be paid with. */
  onInvoice?: (invoice: string) => void;
  #results = 0;
  #successes = 0;
  #lastResultAt = 0;
  #fault?: Error;

  static async start(): Promise<BenchRelay> {
    const relay = new BenchRelay();
    relay.#server.on("connection", (socket, request) => relay.#accept(socket, request.socket));
    await once(relay.#server, "listening");
    return relay;
  }

  get url(): string {
    // @welshman/dvm recognises a relay's URL only with the trailing slash.
    return `ws://127.0.0.1:${(this.#server.address() as AddressInfo).port}/`;
  }

  /** Resolves once a provider listens for requests. */
  subscribed(kind = GENERIC_REQUEST): Promise<void> {
    return this.#until(() => this.#subscribers.has(kind));
  }

  submit(request: SignedRequest): void {
    const { id, json, kind = GENERIC_REQUEST } = request;
    this.#unanswered.set(id, request);
    const subscriber = this.#subscribers.get(kind);
    subscriber?.send(`["EVENT",${subscriber.id},${json}]`);
  }

  /**
   * Sends the requests, keeping `inFlight` of them unanswered at a time. Returns the milliseconds until the last
   * result.
   */
  async serve(requests: SignedRequest[], inFlight: number): Promise<number> {
    let sent = 0;
    const next = (): void => {
      const request = requests[sent++];
      if (request) this.submit(request);
    };
    const goal = this.#results + requests.length;
    const start = performance.now();
    this.#events.on("result", next);
    while (sent < inFlight) next();
    await this.#until(() => this.#results >= goal);
    const elapsed = this.#lastResultAt - start;
    this.#events.off("result", next);
    // Every `success` feedback must come too, or a provider could look fast by skipping it.
    await this.#until(() => this.#successes >= goal);
    if (this.#encrypted.splice(0).some(([{ input, decrypt }, content]) => decrypt?.(content) !== input))
      throw new Error("An encrypted job got a wrong result.");
    return elapsed;
  }

  /** Rejects all current and future waits with the error. */
  fail(error: Error): void {
    this.#fault ??= error;
    this.#events.emit("change");
  }

  close(): void {
    for (const socket of this.#server.clients) socket.terminate();
    this.#server.close();
  }

  #accept(socket: WebSocket, wire: Socket): void {
    const send = (text: string): void => {
      // Batch all the messages of this tick into one write.
      if (!wire.writableCorked) {
        wire.cork();
        process.nextTick(() => wire.uncork());
      }
      socket.send(text);
    };
    const unsubscribe = (id?: string): void => {
      for (const one of this.#subscriptions) {
        if (one.send === send && one.id === (id ?? one.id)) this.#subscriptions.delete(one);
      }
    };
    socket.on("error", () => {});
    socket.on("close", () => unsubscribe());
    socket.on("message", (data) => {
      const text = data.toString();
      const [type, subject, ...filters] = JSON.parse(text);
      if (type === "EVENT") {
        send(`["OK","${subject.id}",true,""]`);
        for (const one of this.#subscriptions) {
          if (matchFilters(one.filters, subject)) one.send(`["EVENT",${one.id},${text.slice(text.indexOf("{"))}`);
        }
        this.#onEvent(subject);
      } else if (type === "REQ") {
        for (const event of this.#announcements) {
          if (matchFilters(filters, event)) send(JSON.stringify(["EVENT", subject, event]));
        }
        send(JSON.stringify(["EOSE", subject]));
        const subscriber = { id: JSON.stringify(subject), filters, send };
        this.#subscriptions.add(subscriber);
        for (const kind of filters.flatMap(liveKinds)) this.#subscribers.set(kind, subscriber);
        if (filters.flatMap(liveKinds).includes(GENERIC_REQUEST)) this.#resubmit();
      } else if (type === "CLOSE") {
        unsubscribe(JSON.stringify(subject));
      }
      this.#events.emit("change");
    });
  }

  /** A pool subscribes anew for each new filter, and expects the relay to have stored what it missed meanwhile. */
  #resubmit(): void {
    if (this.#unanswered.size <= MAX_STORED) for (const request of this.#unanswered.values()) this.submit(request);
  }

  #onEvent(event: NostrEvent): void {
    const { kind, tags, content } = event;
    if (this.#published.has(tagValue(tags, "e") ?? "")) return;
    if (kind === GENERIC_REQUEST) {
      this.#published.add(event.id);
    } else if (isAddressableKind(kind) || isReplaceableKind(kind)) {
      this.#announcements.push(event);
    } else if (kind === FEEDBACK) {
      const status = tagValue(tags, "status");
      if (status === "success") this.#successes++;
      if (status === "payment-required") this.onInvoice?.(tags.find(([name]) => name === "amount")?.[2] ?? "");
      if (status === "error") this.fail(new Error(`A job failed: ${content}`));
    } else if (kind === resultKind(GENERIC_REQUEST)) {
      this.#onResult(tags, content);
    } else if (kind === MESSAGE) {
      // A ContextVM response has no feedback after it.
      this.#successes++;
      this.#onResult(tags, JSON.parse(content).result?.content[0].text);
    } else if (kind === EPHEMERAL_GIFT_WRAP) {
      this.#successes++;
      this.wraps.push(event);
      this.#countResult();
    }
  }

  #onResult(tags: NostrEvent["tags"], text: string): void {
    const id = tagValue(tags, "e") ?? "";
    const request = this.#unanswered.get(id);
    if (request?.decrypt) this.#encrypted.push([request, text]);
    else if (!text || request?.input !== text) this.fail(new Error(`The job ${id} got a wrong or a second result.`));
    this.#unanswered.delete(id);
    this.#countResult();
  }

  #countResult(): void {
    this.#lastResultAt = performance.now();
    this.#results++;
    this.#events.emit("result");
  }

  #until(condition: () => boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      let seen = this.#results;
      const stall = setInterval(() => {
        if (seen === this.#results) this.fail(new Error("The provider has stopped answering."));
        seen = this.#results;
      }, STALL_TIMEOUT);
      const check = (): void => {
        if (!this.#fault && !condition()) return;
        clearInterval(stall);
        this.#events.off("change", check);
        if (this.#fault) reject(this.#fault);
        else resolve();
      };
      this.#events.on("change", check);
      check();
    });
  }
}

/** Returns the kinds of a live subscription. A pool also queries for stored events, but with a higher limit. */
function liveKinds({ kinds = [], limit = 0 }: Filter): number[] {
  return limit <= 1 ? kinds : [];
}
