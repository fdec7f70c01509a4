import { randomBytes } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { toSeconds } from "../../src/base/clock.js";
import type { FileLink } from "../../src/files/link.js";
import { fileOfResult } from "../../src/nip90/files.js";
import { type NostrEvent, tagValue } from "../../src/nostr/event.js";
import { Identity } from "../../src/nostr/identity.js";
import type { Schnorr } from "../../src/nostr/schnorr.js";
import type { Random } from "../simulation/random.js";
import { refundInvoice, refundsOf, salesOf, signClaim, totalFor } from "../simulation/world/refunds.js";
import { jobOf } from "../simulation/world/wallet.js";
import type { FaultyRelay } from "../support/faulty-relay.js";
import { audit } from "./audit.js";
import { type Cluster, FLOAT } from "./cluster.js";
import { ChaosFiles } from "./files.js";
import { FREE, type Pricing, SALES } from "./pricing.js";

/** Well under a customer's rate limit. */
const JOBS_PER_CUSTOMER = 100;
const MAX_JOB_DURATION = 2000;
/** Every so many jobs, one has a price. */
const SALE_EVERY = 8;
/** Every so many jobs, one has a result that is too large for the relay with strfry's limits. */
const LARGE_EVERY = 23;
/** With its event's other fields this passes 64 KiB, and NIP-44 can still encrypt it. */
const LARGE_LENGTH = 65_300;
/** Every so many jobs, one reads an upload and returns a file. */
const FILE_EVERY = 7;
/** Every so many jobs, one blocks its node's event loop for longer than an offer lasts. */
const BLOCK_EVERY = 1000;
const FIRST_BLOCK = 25;
const BLOCK = 13_000;
const SECRET = "top-secret";

interface SentJob {
  text: string;
  customer: Identity;
  pricing: Pricing;
  withFile: boolean;
  /** The amounts of the invoices on any relay, by invoice. */
  invoices: Map<string, number>;
  /** The invoices that have reached a relay that its customer reads. It can pay no others. */
  seenInvoices: Set<string>;
  /** How many milliseconds the customer waits before each step of handling an invoice. */
  stepDelay: number;
  /** The relays that the request was sent to, which are the ones that its customer reads. */
  relays: FaultyRelay[];
  /** Whether none of those will take its result. */
  undeliverable: boolean;
  /** Whether its customer has cancelled it, which deletes the request from the relays. */
  cancelled?: boolean;
  /** Whether it had an invoice and no outcome when a backup was restored. */
  openAtRestore?: boolean;
  fileLost?: boolean;
  /** Whether it was told that its refund waits for the operator. */
  toldToWait?: boolean;
  /** The outcomes on those relays, by event id. */
  outcomes: Map<string, { kind: number; text: string; link?: FileLink }>;
  /** The ids of the outcomes on each relay, whether the customer reads it or not. */
  published: Map<FaultyRelay, Set<string>>;
}

/** A restored pool cannot answer a request that the relays have deleted. It still owes the payment. */
const mayBeForgotten = ({ cancelled, openAtRestore }: SentJob) => Boolean(cancelled && openAtRestore);
const isAnswered = (entry: SentJob) => entry.outcomes.size > 0 || mayBeForgotten(entry);

/** Plays the customers: sends requests, pays invoices, and records the answers that reach the relays. */
export class Customers {
  readonly files: ChaosFiles;
  readonly #cluster: Cluster;
  readonly #schnorr: Schnorr;
  readonly #jobs = new Map<string, SentJob>();
  readonly #customers: Identity[] = [];
  /** How many invoices the customers have not finished handling. */
  openInvoices = 0;

  constructor(cluster: Cluster, schnorr: Schnorr) {
    this.files = new ChaosFiles(cluster.filesUrl);
    this.#cluster = cluster;
    this.#schnorr = schnorr;
    cluster.wallet.bank.onPayment((payment) => {
      this.#note(jobOf(payment), `has ${payment.invoice.msats} msats paid to the ${payment.to}`);
      this.#claimWhatIsDue(jobOf(payment));
    });
    for (const relay of cluster.relays) {
      const client = relay.core.connect((text) => {
        const [type, , event] = JSON.parse(text);
        if (type === "EVENT") this.#onAnswer(event, relay);
      });
      client.receive(JSON.stringify(["REQ", "answers", { authors: [cluster.pubkey], kinds: [6003, 7000] }]));
    }
  }

  get sent() {
    return this.#jobs.size;
  }

  /** How many jobs have an outcome on a relay that their customer reads, or are excused from one. */
  get answered() {
    return this.#where(isAnswered).length;
  }

  /** Sends a request to one relay or to all. One in five is encrypted. */
  ask(random: Random) {
    const { pubkey, strictRelay } = this.#cluster;
    const chosen = random.chance(0.5) ? this.#cluster.relays : [random.pick(this.#cluster.relays)];
    const large = this.sent % LARGE_EVERY === 0;
    // Every other large result is asked for on the strict relay alone, so that each run has some undelivered.
    const relays = this.sent % (2 * LARGE_EVERY) === 0 ? [strictRelay] : chosen;
    if (this.sent % JOBS_PER_CUSTOMER === 0) this.#customers.push(new Identity(randomBytes(32), this.#schnorr));
    const customer = this.#customers.at(-1) as Identity;
    const encrypted = random.chance(0.2);
    const text = `${encrypted ? SECRET : "job"} ${this.sent}`;
    const pricing = SALES[(this.sent / SALE_EVERY) % SALES.length] ?? FREE;
    const withFile = this.sent % FILE_EVERY === 1 && !large;
    const tags = [
      ["param", "run-on", pricing.runner],
      ["param", "price", String(pricing.price)],
      ["param", "extra", String(pricing.extra ?? 0)],
      ["param", "duration", String(random.duration(MAX_JOB_DURATION))],
      ["param", "length", String(large ? LARGE_LENGTH : 0)],
      ["param", "blocks", String(this.sent % BLOCK_EVERY === FIRST_BLOCK ? BLOCK : 0)],
      ["param", "fails", String(Number(pricing.fails ?? false))],
      ["i", text, "text"],
      ...(withFile ? [["i", this.files.linkFor(encrypted), "url", "", "file"]] : []),
    ];
    const body = encrypted
      ? { tags: [["p", pubkey], ["encrypted"]], content: customer.encrypt(pubkey, JSON.stringify(tags), "nip44") }
      : { tags, content: "" };
    const event = customer.sign({ ...body, kind: 5003, created_at: toSeconds(Date.now()) });
    this.#jobs.set(event.id, {
      text,
      customer,
      pricing,
      withFile,
      invoices: new Map(),
      seenInvoices: new Set(),
      stepDelay: random.duration(MAX_JOB_DURATION),
      relays,
      undeliverable: large && relays.every((relay) => relay === strictRelay),
      outcomes: new Map(),
      published: new Map(),
    });
    const terms = JSON.stringify({ ...pricing, large, withFile });
    this.#note(event.id, `is ${text}, on ${relays.map((relay) => this.#nameOf(relay)).join(" and ")}: ${terms}`);
    for (const relay of relays) relay.add(event);
  }

  /** Call it once a restore has killed the pools. */
  noteRestore() {
    for (const [job, entry] of this.#jobs) {
      if (entry.invoices.size === 0 || entry.outcomes.size > 0) continue;
      entry.openAtRestore = true;
      this.#claimWhatIsDue(job);
    }
  }

  async audit(restores?: number) {
    const { wallet, nodes, relays, earnings } = this.#cluster;
    await this.#findLostFiles();
    const csv = await earnings();
    const sales = [...this.#jobs].map(([id, entry]) => {
      const { pricing, customer, invoices, outcomes, toldToWait = false, fileLost = false } = entry;
      const asked = [...invoices.values()].reduce((sum, msats) => sum + msats, 0);
      const hasResult = !fileLost && [...outcomes.values()].some(({ kind }) => kind !== 7000);
      // A relay that is down may have a forgotten job's result, or its run may have begun before it was cancelled.
      const manual = toldToWait || fileLost || mayBeForgotten(entry);
      const doubtful = entry.cancelled && entry.published.size < relays.length;
      return [id, { pricing, customer: customer.pubkey, asked, hasResult, manual, doubtful }] as const;
    });
    const lines = nodes.flatMap(({ logs }) => logs.flat());
    const gain = wallet.bank.balance("shop") - FLOAT;
    return audit({ sales: new Map(sales), payments: wallet.bank.payments, gain, csv, lines, restores });
  }

  /** A customer who has paid for a file that a restore has lost claims its money. */
  async #findLostFiles() {
    for (const [job, entry] of this.#jobs) {
      const link = [...entry.outcomes.values()][0]?.link;
      if (!link || entry.fileLost || entry.invoices.size === 0) continue;
      entry.fileLost = (await fetch(link.url, { method: "HEAD" }).catch(() => undefined))?.status === 404;
      this.#claimWhatIsDue(job);
    }
  }

  /** Fetches each result that should be a file, from the given job on, and returns their number and the jobs with a wrong one. */
  async auditFiles(from = 0) {
    const intact = new Map<string, boolean>();
    for (const [job, { withFile, text, outcomes }] of [...this.#jobs].slice(from)) {
      for (const { kind, link } of outcomes.values()) {
        if (kind !== 7000 && (withFile || link)) intact.set(job, await this.files.isResultOf(text, link));
      }
    }
    return { files: intact.size, wrong: [...intact.keys()].filter((job) => !intact.get(job)) };
  }

  tally() {
    const { relays, pools, nodes, wallet } = this.#cluster;
    const texts = ({ outcomes }: SentJob) => [...outcomes.values()].flatMap(({ text, link }) => (link ? [] : [text]));
    const isGivenUp = (text: string) => text.includes("its node was lost");
    const published = relays.flatMap(({ received }) => received.map((message) => JSON.stringify(message)));
    const written = [...published, ...[...pools, ...nodes].flatMap(({ logs }) => logs.flat())];
    return {
      payments: salesOf(wallet.bank).length,
      refunds: refundsOf(wallet.bank).length,
      /** Jobs that were given up because three nodes died while running them. The contract allows that error. */
      givenUp: this.#where((entry) => texts(entry).some(isGivenUp)).length,
      /** Jobs whose results the customer's only relay refused. They end in an error, and are owed. */
      undelivered: this.#where((entry) => texts(entry).some((text) => text.includes("refused its result"))).length,
      breaches: {
        lost: this.#where((entry) => !isAnswered(entry)),
        "answered twice": this.#where(({ outcomes, published }) =>
          [outcomes, ...published.values()].some(({ size }) => size > 1),
        ),
        "answered wrongly": this.#where((entry) =>
          texts(entry).some(
            (text) =>
              !text.startsWith(`${entry.text} `) &&
              !isGivenUp(text) &&
              !(entry.undeliverable && text.includes("refused its result")) &&
              !(mayBeForgotten(entry) && text.includes("lost this job")) &&
              !entry.pricing.error?.test(text) &&
              !(entry.pricing.price && text.includes("could not make an invoice")),
          ),
        ),
        leaked: written.filter((text) => text.includes(SECRET) || text.includes(wallet.secret)),
      },
    };
  }

  /** Returns the ids of the jobs for which the condition holds. */
  #where(holds: (entry: SentJob) => boolean) {
    return [...this.#jobs].flatMap(([job, entry]) => (holds(entry) ? job : []));
  }

  #note(job: string, text: string) {
    this.#cluster.history.note("customer", `${job} ${text}`);
  }

  #nameOf(relay: FaultyRelay) {
    return `relay${this.#cluster.relays.indexOf(relay)}`;
  }

  #onAnswer({ id, pubkey, kind, tags, content, created_at }: NostrEvent, relay: FaultyRelay) {
    const job = String(tagValue(tags, "e"));
    const status = tagValue(tags, "status");
    const entry = this.#jobs.get(job) as SentJob;
    const { customer, outcomes, relays, published } = entry;
    const text = content && tagValue(tags, "encrypted") ? customer.decrypt(pubkey, content) : content;
    const age = toSeconds(Date.now()) - created_at;
    this.#note(
      job,
      `has ${status ?? "result"} ${id.slice(0, 8)} on ${this.#nameOf(relay)}, ${age} s old: ${text.slice(0, 150).trim()}`,
    );
    if (status === "payment-required")
      void this.#handleInvoice(job, relay, tags.find(([name]) => name === "amount") ?? []);
    entry.toldToWait ||= text.includes("once the operator agrees");
    if (kind === 7000 && status !== "error") return;
    published.set(relay, new Set(published.get(relay)).add(id));
    if (!relays.includes(relay) || outcomes.has(id)) return;
    outcomes.set(id, { kind, text, link: fileOfResult(tags, text) });
    this.#claimWhatIsDue(job);
  }

  #claimWhatIsDue(job: string) {
    const { pubkey, relays, wallet } = this.#cluster;
    const entry = this.#jobs.get(job) as SentJob;
    const { customer, outcomes } = entry;
    if (![...outcomes.values()].some(({ kind }) => kind === 7000) && !mayBeForgotten(entry) && !entry.fileLost) return;
    const due = totalFor(salesOf(wallet.bank), job) - totalFor(refundsOf(wallet.bank), job);
    if (due <= 0) return;
    const claim = signClaim(customer, pubkey, job, refundInvoice(wallet.bank, job, due), Date.now());
    this.#note(job, `has ${due} msats claimed`);
    for (const relay of relays) relay.add(claim);
  }

  async #handleInvoice(job: string, relay: FaultyRelay, [, msats, bolt11 = ""]: string[]) {
    const entry = this.#jobs.get(job) as SentJob;
    const { customer, pricing, invoices, seenInvoices, stepDelay } = entry;
    const { wallet, relays } = this.#cluster;
    invoices.set(bolt11, Number(msats));
    if (!entry.relays.includes(relay) || seenInvoices.has(bolt11)) return;
    seenInvoices.add(bolt11);
    this.openInvoices++;
    for (const step of pricing.steps) {
      await setTimeout(stepDelay);
      if (step === "pay") wallet.bank.pay("customer", bolt11);
      else {
        this.#note(job, "is cancelled");
        const deletion = customer.sign({ kind: 5, tags: [["e", job]], content: "", created_at: toSeconds(Date.now()) });
        for (const relay of relays) relay.add(deletion);
        entry.cancelled = true;
        if (entry.openAtRestore) this.#claimWhatIsDue(job);
      }
    }
    this.openInvoices--;
  }
}
