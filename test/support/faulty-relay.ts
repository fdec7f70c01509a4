import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import type { Duplex } from "node:stream";
import { WebSocketServer } from "ws";
import { systemClock } from "../../src/base/clock.js";
import type { Filter, NostrEvent } from "../../src/nostr/event.js";
import { verifyEvent } from "../../src/nostr/schnorr.js";
import type { Dial } from "../../src/relay-client/socket.js";
import { MemoryRelay, type MemoryRelayOptions } from "../../src/relay-server/memory-relay.js";

/** The ways in which a FaultyRelay can misbehave. A test may change them at any time. */
export interface Faults {
  /** How new connections fail: reset, left without an answer, or refused with HTTP 429. */
  handshake?: "reset" | "hang" | "429";
  /** Reads messages and does nothing with them. */
  hung?: boolean;
  /** The reason for which to refuse an event, such as "rate-limited: slow down". */
  refuseEvent?: (event: NostrEvent) => string | undefined;
  /** The reason with which to answer a REQ by CLOSED. */
  refuseFilter?: (filter: Filter) => string | undefined;
  /** Demands NIP-42 for reading and writing. */
  auth?: "required" | "rejected" | "no-challenge";
  noOk?: boolean;
  noEoseForLimitZero?: boolean;
  /** Sends nonsense before each message. */
  garbage?: boolean;
  /** Sends a copy with other content, under the same id and signature, before each event. */
  forge?: boolean;
  /** Sent ahead of the answer to each REQ, whatever it asks for. */
  inject?: NostrEvent[];
  /** The NOTICE with which to answer a REQ, in place of anything else. */
  noticeFilter?: (filter: Filter) => string | undefined;
  backlogCap?: number;
  /** The most subscriptions per connection. A REQ beyond that gets only a NOTICE. */
  subscriptionCap?: number;
  /**
   * The largest message, and how a larger one is refused. strfry answers with an OK and nostr-rs-relay with a NOTICE.
   * Other relays close the connection: with code 1009, with a NOTICE and then 1009, or with no code.
   */
  sizeLimit?: { bytes: number; manner: "strfry" | "nostr-rs-relay" | "close-1009" | "notice-1009" | "hang-up" };
}

/** strfry's default limits: on an event's size, on a single-letter tag's value, on its date, and on a backlog. */
export function strfryLimits(): Faults {
  const isLong = ([name = "", value = ""]: string[]) => name.length === 1 && Buffer.byteLength(value) > 1024;
  return {
    sizeLimit: { bytes: 65_536, manner: "strfry" },
    backlogCap: 500,
    refuseEvent({ tags, created_at }) {
      if (tags.some(isLong)) return "invalid: tag val too large";
      return created_at > Date.now() / 1000 + 900 ? "invalid: created_at too late" : undefined;
    },
  };
}

interface Transport {
  send(text: string): void;
  close(code?: number): void;
}

const GARBAGE = [
  "",
  "\0",
  "{",
  "null",
  "7",
  "[]",
  "{}",
  '["EVENT"]',
  '["EVENT","1",{"id":7}]',
  '["OK",null]',
  '["?","1"]',
];

/** The built-in relay behind a layer of faults. Reach it in memory through `dial`, or on loopback after `listen()`. */
export class FaultyRelay {
  faults: Faults = {};
  /** Every message that clients have sent, parsed. */
  readonly received: unknown[][] = [];
  readonly core: MemoryRelay;
  /** How often a client has tried to connect. */
  dials = 0;
  url = "ws://relay.invalid";
  readonly #peers = new Set<Peer>();
  readonly #streams = new Set<Duplex>();
  #server: Server | undefined;

  constructor(options: Partial<MemoryRelayOptions> = {}) {
    this.core = new MemoryRelay({ clock: systemClock, ...options });
  }

  get connections() {
    return this.#peers.size;
  }

  get subscriptions() {
    return [...this.#peers].reduce((sum, peer) => sum + peer.subscriptions.size, 0);
  }

  /** Publishes events as another client would, bypassing all faults. */
  add(...events: NostrEvent[]) {
    const client = this.core.connect(() => {});
    for (const event of events) client.receive(JSON.stringify(["EVENT", event]));
    client.close();
  }

  /** Returns the stored events that match, bypassing all faults. */
  stored(filter: Filter = {}): NostrEvent[] {
    const messages: string[] = [];
    const client = this.core.connect((text) => messages.push(text));
    client.receive(JSON.stringify(["REQ", "stored", filter]));
    client.close();
    return messages.map((text) => JSON.parse(text)).flatMap(([type, , event]) => (type === "EVENT" ? [event] : []));
  }

  /** Drops every connection. The stored events stay. */
  restart() {
    for (const peer of this.#peers) peer.hangUp();
    for (const stream of this.#streams) stream.destroy();
  }

  /** Makes the current connections silently drop all traffic, without closing them. New connections work. */
  goHalfOpen() {
    for (const peer of this.#peers) peer.halfOpen = true;
  }

  closeSubscriptions(reason = "ERROR: error: shutting down idle subscription") {
    for (const peer of this.#peers) for (const id of peer.subscriptions) peer.closeSubscription(id, reason);
  }

  /** Drops every subscription, with at most a NOTICE that names none. */
  forgetSubscriptions(notice?: string) {
    for (const peer of this.#peers) peer.forgetSubscriptions(notice);
  }

  /** Connects in memory. Messages travel as microtasks, so this works with a fake clock. */
  readonly dial: Dial = (_url, listener) => {
    this.dials++;
    const inbound: (() => void)[] = [];
    let paused = false;
    let closed = false;
    const flush = () => {
      while (!paused && !closed && inbound.length > 0) inbound.shift()?.();
    };
    const deliver = (task: () => void) => {
      inbound.push(task);
      queueMicrotask(flush);
    };
    const fail = (message: string, code?: number) => listener.close(Object.assign(new Error(message), { code }));
    let peer: Peer | undefined;
    const { handshake } = this.faults;
    if (handshake === "reset") deliver(() => fail("socket hang up"));
    else if (handshake === "429") deliver(() => fail("Unexpected server response: 429"));
    else if (!handshake) {
      deliver(() => listener.open());
      peer = new Peer(this, this.#peers, {
        send: (text) => deliver(() => listener.message(text)),
        close: (code = 1006) => deliver(() => fail(`the connection closed with code ${code}`, code)),
      });
    }
    return {
      send: (text) => queueMicrotask(() => peer?.receive(text)),
      close() {
        closed = true;
        queueMicrotask(() => peer?.end());
      },
      pause() {
        paused = true;
      },
      resume() {
        paused = false;
        queueMicrotask(flush);
      },
    };
  };

  async listen() {
    const webSockets = new WebSocketServer({ noServer: true });
    this.#server = createServer().on("upgrade", (request, stream, head) => {
      this.dials++;
      this.#streams.add(stream);
      stream.on("error", () => {}).on("close", () => this.#streams.delete(stream));
      const { handshake } = this.faults;
      if (handshake === "reset") stream.destroy();
      else if (handshake === "429") stream.end("HTTP/1.1 429 Too Many Requests\r\nContent-Length: 0\r\n\r\n");
      else if (handshake === "hang") stream.on("end", () => stream.destroy()).resume();
      else {
        webSockets.handleUpgrade(request, stream, head, (webSocket) => {
          const peer = new Peer(this, this.#peers, {
            send: (text) => webSocket.send(text),
            close: (code) => (code ? webSocket.close(code) : webSocket.terminate()),
          });
          webSocket.on("message", (data) => peer.receive(data.toString()));
          webSocket.on("error", () => {}).on("close", () => peer.end());
        });
      }
    });
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.url = `ws://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
    return this;
  }

  async close() {
    this.restart();
    const server = this.#server;
    server?.closeAllConnections();
    if (server) await new Promise((resolve) => server.close(resolve));
  }
}

/** One client's connection. */
class Peer {
  readonly subscriptions = new Set<string>();
  halfOpen = false;
  readonly #relay: FaultyRelay;
  readonly #peers: Set<Peer>;
  readonly #transport: Transport;
  readonly #core;
  #challenge: string | undefined;
  #authenticated = false;
  #mutedEose: boolean | undefined;

  constructor(relay: FaultyRelay, peers: Set<Peer>, transport: Transport) {
    this.#relay = relay;
    this.#peers = peers.add(this);
    this.#transport = transport;
    this.#core = relay.core.connect((text) => this.#send(JSON.parse(text)));
  }

  receive(text: string) {
    const { hung, sizeLimit } = this.#relay.faults;
    if (this.halfOpen || hung || !this.#peers.has(this)) return;
    const message = JSON.parse(text);
    const [type, subject, ...filters] = message;
    this.#relay.received.push(message);
    const bytes = Buffer.byteLength(text);
    if (sizeLimit && bytes > sizeLimit.bytes) {
      if (sizeLimit.manner === "strfry") this.#send(["OK", subject.id, false, `invalid: event too large: ${bytes}`]);
      if (["nostr-rs-relay", "notice-1009"].includes(sizeLimit.manner))
        this.#send(["NOTICE", "event exceeded max size"]);
      if (sizeLimit.manner.endsWith("1009")) this.hangUp(1009);
      if (sizeLimit.manner === "hang-up") this.hangUp();
    } else if (type === "EVENT") this.#publish(subject, text);
    else if (type === "REQ") this.#subscribe(subject, filters);
    else if (type === "AUTH") this.#authenticate(subject);
    else this.#unsubscribe(subject);
  }

  closeSubscription(id: string, reason: string) {
    this.#unsubscribe(id);
    this.#send(["CLOSED", id, reason]);
  }

  forgetSubscriptions(notice?: string) {
    for (const id of this.subscriptions) this.#unsubscribe(id);
    if (notice) this.#send(["NOTICE", notice]);
  }

  hangUp(code?: number) {
    this.end();
    this.#transport.close(code);
  }

  end() {
    this.#peers.delete(this);
    this.#core.close();
  }

  #publish(event: NostrEvent, text: string) {
    const refusal = this.#demandAuth() ?? this.#relay.faults.refuseEvent?.(event);
    if (refusal) this.#send(["OK", event.id, false, refusal]);
    else this.#core.receive(text);
  }

  #subscribe(id: string, filters: Filter[]) {
    const { refuseFilter, subscriptionCap = Infinity, backlogCap, inject = [] } = this.#relay.faults;
    const refusal = this.#demandAuth() ?? filters.map((filter) => refuseFilter?.(filter)).find(Boolean);
    if (refusal) return this.closeSubscription(id, `ERROR: ${refusal}`);
    const notice = filters.map((filter) => this.#relay.faults.noticeFilter?.(filter)).find(Boolean);
    if (notice) return this.#send(["NOTICE", notice]);
    if (this.subscriptions.size >= subscriptionCap) return this.#send(["NOTICE", "ERROR: too many concurrent REQs"]);
    this.subscriptions.add(id);
    for (const event of inject) this.#send(["EVENT", id, event]);
    const cap = (filter: Filter) => ({
      ...filter,
      limit: backlogCap && Math.min(backlogCap, filter.limit ?? Infinity),
    });
    this.#mutedEose = this.#relay.faults.noEoseForLimitZero && filters.every(({ limit }) => limit === 0);
    this.#core.receive(JSON.stringify(["REQ", id, ...(backlogCap ? filters.map(cap) : filters)]));
  }

  #unsubscribe(id: string) {
    this.subscriptions.delete(id);
    this.#core.receive(JSON.stringify(["CLOSE", id]));
  }

  #demandAuth() {
    const { auth } = this.#relay.faults;
    if (!auth || this.#authenticated) return undefined;
    if (auth !== "no-challenge" && !this.#challenge) {
      this.#challenge = `challenge ${this.#relay.dials}`;
      this.#send(["AUTH", this.#challenge]);
    }
    return "auth-required: members only";
  }

  #authenticate(event: NostrEvent) {
    const { relay, challenge } = Object.fromEntries(event.tags);
    const valid =
      verifyEvent(event) && event.kind === 22242 && relay === this.#relay.url && challenge === this.#challenge;
    this.#authenticated = valid && this.#relay.faults.auth === "required";
    this.#send(["OK", event.id, this.#authenticated, this.#authenticated ? "" : "restricted: not a member"]);
  }

  #send(message: unknown[]) {
    const { hung, noOk, garbage, forge } = this.#relay.faults;
    const [type, subject, event] = message;
    if (this.halfOpen || hung || (type === "OK" && noOk) || (type === "EOSE" && this.#mutedEose)) return;
    if (garbage) for (const text of GARBAGE) this.#transport.send(text);
    if (forge && type === "EVENT") {
      this.#transport.send(JSON.stringify([type, subject, { ...(event as NostrEvent), content: "forged" }]));
    }
    this.#transport.send(JSON.stringify(message));
  }
}
