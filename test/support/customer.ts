import { randomUUID } from "node:crypto";
import { once } from "node:events";
import {
  finalizeEvent,
  generateSecretKey,
  getPublicKey,
  type NostrEvent,
  nip04,
  nip44,
  verifyEvent,
} from "nostr-tools";
import { expect, onTestFinished } from "vitest";
import WebSocket from "ws";

export function statusOf(event: NostrEvent) {
  return event.tags.find(([name]) => name === "status")?.[1];
}

/** A key that signs requests. It uses only nostr-tools, so that tests check the product against independent code. */
export class Author {
  readonly secretKey = generateSecretKey();
  readonly pubkey = getPublicKey(this.secretKey);
  readonly #clock: { now(): number };

  constructor(clock: { now(): number } = Date) {
    this.#clock = clock;
  }

  /** Signs an event. A nonce tag makes each one unique. */
  sign(kind: number, tags: string[][], content = "", created_at = Math.floor(this.#clock.now() / 1000)) {
    return finalizeEvent({ kind, tags: [...tags, ["nonce", randomUUID()]], content, created_at }, this.secretKey);
  }

  request(runOn: string, tags: string[][] = []) {
    return this.sign(5003, [["param", "run-on", runOn], ...tags]);
  }

  encryptedRequest(provider: string, tags: string[][], scheme: "nip04" | "nip44" = "nip44") {
    const text = JSON.stringify(tags);
    const content =
      scheme === "nip04"
        ? nip04.encrypt(this.secretKey, provider, text)
        : nip44.encrypt(text, nip44.getConversationKey(this.secretKey, provider));
    return this.sign(5003, [["p", provider], ["encrypted"]], content);
  }

  decrypt({ pubkey, content }: NostrEvent) {
    if (content.includes("?iv=")) return nip04.decrypt(this.secretKey, pubkey, content);
    return nip44.decrypt(content, nip44.getConversationKey(this.secretKey, pubkey));
  }
}

/** An author that is connected to a relay, and collects the answers to its requests. */
export class Customer extends Author {
  /** The validly signed events addressed to this customer, in order of arrival. */
  readonly received: NostrEvent[] = [];
  readonly #socket: WebSocket;
  readonly #acknowledged = new Map<string, (accepted: boolean) => void>();

  static async connect(url: string) {
    const socket = new WebSocket(url);
    onTestFinished(() => socket.terminate());
    await once(socket, "open");
    return new Customer(socket);
  }

  private constructor(socket: WebSocket) {
    super();
    this.#socket = socket;
    socket.on("error", () => {});
    socket.on("message", (data) => {
      const [type, subject, value] = JSON.parse(String(data));
      if (type === "EVENT" && verifyEvent(value)) this.received.push(value);
      if (type === "OK") this.#acknowledged.get(subject)?.(value);
    });
    socket.send(JSON.stringify(["REQ", "mine", { "#p": [this.pubkey] }]));
  }

  /** Resolves once the relay has accepted the event. */
  async publish(event: NostrEvent) {
    const accepted = new Promise((resolve) => this.#acknowledged.set(event.id, resolve));
    this.#socket.send(JSON.stringify(["EVENT", event]));
    expect(await accepted).toBe(true);
    return event;
  }

  answers(request: NostrEvent) {
    return this.received.filter(({ tags }) => tags.some(([name, id]) => name === "e" && id === request.id));
  }

  /** The results and errors that a request has had so far. */
  outcomes(request: NostrEvent) {
    return this.answers(request).filter((event) => event.kind !== 7000 || statusOf(event) === "error");
  }

  async outcome(request: NostrEvent) {
    await expect.poll(() => this.outcomes(request).length, { interval: 5 }).toBeGreaterThan(0);
    return this.outcomes(request)[0] as NostrEvent;
  }

  async feedback(request: NostrEvent, status: string) {
    const find = () => this.answers(request).find((event) => statusOf(event) === status);
    await expect.poll(find, { interval: 5 }).toBeDefined();
    return find() as NostrEvent;
  }

  /** Publishes a request, and returns its result or error. */
  async ask(request: NostrEvent) {
    return this.outcome(await this.publish(request));
  }
}
