import { type Clock, toSeconds } from "../../../src/base/clock.js";
import { type NostrEvent, tagValue } from "../../../src/nostr/event.js";
import type { EncryptionScheme } from "../../../src/nostr/scheme.js";
import type { PlayBank } from "../../../src/testing/play-wallet/index.js";
import { readInvoice } from "../../../src/wallet/invoice.js";
import type { FaultyRelay } from "../../support/faulty-relay.js";
import { replyOf, signMessage, wrapped } from "./contextvm.js";
import { CUSTOMER, POOL, STRANGER } from "./keys.js";
import { type Destination, refundAddress, refundInvoice, refundsOf, salesOf, signClaim, totalFor } from "./refunds.js";
import type { Script } from "./runner.js";
import { jobOf } from "./wallet.js";

/** A marker that appears in the plain text of every encrypted job, and of no other. */
export const SECRET = "top-secret";

/** Describes a request to send, and how its customer behaves. */
export interface JobSpec extends Script {
  service?: "parallel" | "serial" | "unknown";
  /** The kind of a request in clear. The runners take only the default, 5003. */
  kind?: number;
  scheme?: EncryptionScheme;
  /** Makes it a ContextVM call of the tool. With `scheme`, it is wrapped. */
  call?: boolean;
  /** The job whose result is its input. */
  parent?: Order;
  /** Milliseconds until it expires. */
  ttl?: number;
  /** Milliseconds from each invoice to its payment. Without it, none is paid. */
  paysAfter?: number;
  cancelsOnPaying?: boolean;
  /** Whether it cancels as soon as it is told that the job runs. */
  cancelsOnRunning?: boolean;
  /** How it claims its money after an error. A stranger then claims it too. */
  claims?: Destination;
  /** The URLs in its `relays` tag. */
  relays?: string[];
  /** Whether it names the pool in a `p` tag. An encrypted request always does. */
  addressed?: boolean;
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

/** A request, with all the replies and invoices that it has received. */
export class Order {
  readonly spec: JobSpec;
  readonly event: NostrEvent;
  readonly answers: Answer[] = [];
  readonly bills: Bill[] = [];
  readonly sentTo = new Set<FaultyRelay>();
  /** The invoices and addresses that its customer has claimed refunds to. */
  readonly claimed: string[] = [];
  cancelled = false;

  constructor(spec: JobSpec, event: NostrEvent) {
    this.spec = spec;
    this.event = event;
  }

  get id() {
    return this.event.id;
  }

  get namesPool() {
    return Boolean(this.spec.addressed || this.spec.scheme || this.spec.call);
  }

  /** The results and errors on any relay. */
  get published() {
    return this.answers.filter(({ type }) => type === "result" || type === "error");
  }

  /** The results and errors that the customer can read: on the relays that it named, or else on those that it used. */
  get outcomes() {
    const reads = (relay: FaultyRelay) => this.spec.relays?.includes(relay.url) ?? this.sentTo.has(relay);
    return this.published.filter(({ relays }) => [...relays].some(reads));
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
    bank.onPayment((payment) => {
      const order = this.orders.get(jobOf(payment));
      if (order) this.#claimWhatIsDue(order);
    });
    for (const relay of relays) {
      const client = relay.core.connect((text) => {
        const [type, , event] = JSON.parse(text);
        if (type === "EVENT") note(`${relay.url} has ${this.#onReply(event, relay)}`);
      });
      client.receive(
        JSON.stringify([
          "REQ",
          "answers",
          { authors: [POOL.pubkey], "#p": [CUSTOMER.pubkey] },
          { kinds: [1059, 21059], "#p": [CUSTOMER.pubkey] },
        ]),
      );
    }
  }

  /** Signs a request, and does not send it yet. */
  draft(spec: JobSpec = {}) {
    const text = `${spec.scheme ? SECRET : "job"} ${this.orders.size}`;
    const {
      service = "parallel",
      kind = 5003,
      scheme,
      parent,
      ttl,
      relays,
      addressed,
      call,
      paysAfter: _paysAfter,
      cancelsOnPaying: _cancels,
      cancelsOnRunning: _abandons,
      claims: _claims,
      ...script
    } = spec;
    const tags = [
      ["param", "run-on", service],
      ["param", "script", JSON.stringify({ ...script, text })],
      ...(parent ? [["i", parent.id, "job", "", "parent"]] : []),
      ...(relays ? [["relays", ...relays]] : []),
    ];
    const expiration = ttl ? [["expiration", String(toSeconds(this.#clock.now() + ttl))]] : [];
    const params = { name: "tool", arguments: { script: { ...script, text } }, _meta: { progressToken: text } };
    const event = call
      ? signMessage({ id: text, method: "tools/call", params }, this.#clock.now())
      : scheme
        ? this.#sign(
            5003,
            [["p", POOL.pubkey], ["encrypted"], ...expiration],
            CUSTOMER.encrypt(POOL.pubkey, JSON.stringify(tags), scheme),
          )
        : this.#sign(kind, [...tags, ...expiration, ...(addressed ? [["p", POOL.pubkey]] : [])]);
    const order = new Order({ ...spec, text }, event);
    this.orders.set(order.id, order);
    return order;
  }

  send(order: Order, relays = this.#relays) {
    for (const relay of relays) {
      order.sentTo.add(relay);
      relay.add(order.spec.call && order.spec.scheme ? wrapped(order.event) : order.event);
    }
    return order;
  }

  ask(spec?: JobSpec) {
    return this.send(this.draft(spec));
  }

  cancel(order: Order, relays = this.#relays) {
    order.cancelled = true;
    const { call, scheme, text } = order.spec;
    const event = call
      ? signMessage({ method: "notifications/cancelled", params: { requestId: text } }, this.#clock.now())
      : this.#sign(5, [["e", order.id]]);
    for (const relay of relays) relay.add(call && scheme ? wrapped(event) : event);
  }

  claim(order: Order, to: string, author = CUSTOMER) {
    const claim = signClaim(author, POOL.pubkey, order.id, to, this.#clock.now(), Boolean(order.spec.scheme));
    if (author === CUSTOMER) order.claimed.push(to);
    for (const relay of this.#relays) relay.add(claim);
  }

  #claimWhatIsDue(order: Order) {
    const { id, spec, outcomes } = order;
    const due = totalFor(salesOf(this.#bank), id) - totalFor(refundsOf(this.#bank), id);
    if (!spec.claims || due <= 0 || outcomes[0]?.type !== "error") return;
    const address = refundAddress(id, "customer", spec.scheme && SECRET);
    this.claim(order, spec.claims === "invoice" ? refundInvoice(this.#bank, id, due) : address);
    this.claim(order, refundAddress(id, "stranger"), STRANGER);
  }

  #onInvoice(order: Order, event: string, [, msats, bolt11 = ""]: string[]) {
    const { paysAfter, cancelsOnPaying } = order.spec;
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

  #onReply(event: NostrEvent, relay: FaultyRelay) {
    const { id, kind, tags, content } = replyOf(event);
    const order = this.orders.get(tagValue(tags, "e") ?? "") as Order;
    const type = kind === 7000 ? String(tagValue(tags, "status")) : "result";
    const known = order.answers.find((answer) => answer.id === id);
    const encrypted = order.spec.scheme && !order.spec.call && /^[\w+/=?]*$/.test(content);
    const text = encrypted ? CUSTOMER.decrypt(POOL.pubkey, content) : content;
    if (type === "payment-required") this.#onInvoice(order, id, tags.find(([name]) => name === "amount") ?? []);
    if (known) known.relays.add(relay);
    else order.answers.push({ id, type, text, relays: new Set([relay]) });
    if (type === "processing" && order.spec.cancelsOnRunning && !order.cancelled) this.cancel(order);
    if (type === "error" && order.claimed.length === 0) this.#claimWhatIsDue(order);
    return `${type} ${id.slice(0, 8)} for ${order.spec.text}: ${text.trim()}`;
  }
}
