import { type Clock, toSeconds } from "../../../src/base/clock.js";
import { type NostrEvent, tagValue } from "../../../src/nostr/event.js";
import type { EncryptionScheme } from "../../../src/nostr/scheme.js";
import type { PlayBank } from "../../../src/testing/play-wallet/index.js";
import { readInvoice } from "../../../src/wallet/invoice.js";
import type { FaultyRelay } from "../../support/faulty-relay.js";
import { CUSTOMER, POOL } from "./keys.js";
import type { Script } from "./runner.js";

/** Is in the plain text of every encrypted job, and of no other. */
export const SECRET = "top-secret";

export interface Wish extends Script {
  service?: "parallel" | "serial";
  scheme?: EncryptionScheme;
  /** The job whose result is its input. */
  parent?: Order;
  /** Milliseconds until it expires. */
  life?: number;
  /** Milliseconds from each invoice to its payment. Without it, none is paid. */
  paysAfter?: number;
  cancelsOnPaying?: boolean;
}

export interface Bill {
  /** The id of the event that asks for it. */
  event: string;
  bolt11: string;
  msats: number;
  paid: boolean;
}

export interface Answer {
  id: string;
  /** `result`, or the feedback's status. */
  type: string;
  /** Decrypted. */
  text: string;
  relays: Set<FaultyRelay>;
}

/** A request, and all that has come of it. */
export class Order {
  readonly wish: Wish;
  readonly event: NostrEvent;
  readonly answers: Answer[] = [];
  readonly bills: Bill[] = [];
  cancelled = false;

  constructor(wish: Wish, event: NostrEvent) {
    this.wish = wish;
    this.event = event;
  }

  get id() {
    return this.event.id;
  }

  get outcomes() {
    return this.answers.filter(({ type }) => type === "result" || type === "error");
  }
}

export class Customer {
  readonly orders = new Map<string, Order>();
  /** How many invoices it means to pay, and has not yet. */
  paying = 0;
  readonly #relays: FaultyRelay[];
  readonly #bank: PlayBank;
  readonly #clock: Clock;

  constructor(relays: FaultyRelay[], bank: PlayBank, note: (line: string) => void) {
    this.#relays = relays;
    this.#bank = bank;
    this.#clock = bank.clock;
    for (const relay of relays) {
      const client = relay.core.connect((text) => {
        const [type, , event] = JSON.parse(text);
        if (type === "EVENT") note(`${relay.url} has ${this.#hear(event, relay)}`);
      });
      client.receive(JSON.stringify(["REQ", "answers", { authors: [POOL.pubkey], "#p": [CUSTOMER.pubkey] }]));
    }
  }

  /** Signs a request, and does not send it yet. */
  draft(wish: Wish = {}) {
    const text = `${wish.scheme ? SECRET : "job"} ${this.orders.size}`;
    const {
      service = "parallel",
      scheme,
      parent,
      life,
      paysAfter: _paysAfter,
      cancelsOnPaying: _cancels,
      ...script
    } = wish;
    const tags = [
      ["param", "run-on", service],
      ["param", "script", JSON.stringify({ ...script, text })],
      ...(parent ? [["i", parent.id, "job", "", "parent"]] : []),
    ];
    const expiration = life ? [["expiration", String(toSeconds(this.#clock.now() + life))]] : [];
    const event = scheme
      ? this.#sign(
          5003,
          [["p", POOL.pubkey], ["encrypted"], ...expiration],
          CUSTOMER.encrypt(POOL.pubkey, JSON.stringify(tags), scheme),
        )
      : this.#sign(5003, [...tags, ...expiration]);
    const order = new Order({ ...wish, text }, event);
    this.orders.set(order.id, order);
    return order;
  }

  send(order: Order, relays = this.#relays) {
    for (const relay of relays) relay.add(order.event);
    return order;
  }

  ask(wish?: Wish) {
    return this.send(this.draft(wish));
  }

  cancel(order: Order, relays = this.#relays) {
    order.cancelled = true;
    for (const relay of relays) relay.add(this.#sign(5, [["e", order.id]]));
  }

  #takeBill(order: Order, event: string, [, msats, bolt11 = ""]: string[]) {
    const { paysAfter, cancelsOnPaying } = order.wish;
    if (order.bills.some((known) => known.bolt11 === bolt11)) return;
    const bill = { event, bolt11, msats: Number(msats), paid: false };
    order.bills.push(bill);
    if (paysAfter === undefined) return;
    this.paying++;
    this.#clock.after(paysAfter, () => {
      this.paying--;
      if (readInvoice(bolt11).expiresAt <= this.#clock.now()) return;
      this.#bank.pay("customer", bolt11);
      bill.paid = true;
      if (cancelsOnPaying) this.cancel(order);
    });
  }

  #sign(kind: number, tags: string[][], content = "") {
    return CUSTOMER.sign({ kind, tags, content, created_at: toSeconds(this.#clock.now()) });
  }

  #hear({ id, kind, tags, content }: NostrEvent, relay: FaultyRelay) {
    const order = this.orders.get(tagValue(tags, "e") ?? "") as Order;
    const type = kind === 7000 ? String(tagValue(tags, "status")) : "result";
    const known = order.answers.find((answer) => answer.id === id);
    const sealed = order.wish.scheme && /^[\w+/=?]*$/.test(content);
    const text = sealed ? CUSTOMER.decrypt(POOL.pubkey, content) : content;
    if (type === "payment-required") this.#takeBill(order, id, tags.find(([name]) => name === "amount") ?? []);
    if (known) known.relays.add(relay);
    else order.answers.push({ id, type, text, relays: new Set([relay]) });
    return `${type} ${id.slice(0, 8)} for ${order.wish.text}: ${text.trim()}`;
  }
}
