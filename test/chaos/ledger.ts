import { randomBytes } from "node:crypto";
import { toSeconds } from "../../src/base/clock.js";
import { type NostrEvent, tagValue } from "../../src/nostr/event.js";
import { Identity } from "../../src/nostr/identity.js";
import type { Schnorr } from "../../src/nostr/schnorr.js";
import type { Random } from "../simulation/random.js";
import type { FaultyRelay } from "../support/faulty-relay.js";
import type { Cluster } from "./cluster.js";

/** Well under a customer's rate limit. */
const JOBS_PER_CUSTOMER = 100;
const LONGEST_JOB = 2000;
const SECRET = "top-secret";

interface Entry {
  text: string;
  customer: Identity;
  /** By event id. */
  outcomes: Map<string, { text: string; relays: Set<FaultyRelay> }>;
}

/** The customers' side: what they asked for, and what the relays hold in answer. */
export class Ledger {
  readonly #cluster: Cluster;
  readonly #schnorr: Schnorr;
  readonly #entries = new Map<string, Entry>();
  readonly #customers: Identity[] = [];

  constructor(cluster: Cluster, schnorr: Schnorr) {
    this.#cluster = cluster;
    this.#schnorr = schnorr;
    for (const relay of cluster.relays) {
      const client = relay.core.connect((text) => {
        const [type, , event] = JSON.parse(text);
        if (type === "EVENT") this.#hear(event, relay);
      });
      client.receive(JSON.stringify(["REQ", "answers", { authors: [cluster.pubkey], kinds: [6003, 7000] }]));
    }
  }

  get sent() {
    return this.#entries.size;
  }

  /** How many jobs have their outcome on every relay. */
  get answered() {
    const everywhere = ({ relays }: { relays: Set<unknown> }) => relays.size === this.#cluster.relays.length;
    return this.#count(({ outcomes }) => [...outcomes.values()].some(everywhere));
  }

  /** Sends a request to one relay or to all. One in five is encrypted. */
  ask(random: Random) {
    const { pubkey, relays } = this.#cluster;
    if (this.sent % JOBS_PER_CUSTOMER === 0) this.#customers.push(new Identity(randomBytes(32), this.#schnorr));
    const customer = this.#customers.at(-1) as Identity;
    const encrypted = random.chance(0.2);
    const text = `${encrypted ? SECRET : "job"} ${this.sent}`;
    const tags = [
      ["param", "run-on", "slow-echo"],
      ["param", "duration", String(random.duration(LONGEST_JOB))],
      ["i", text, "text"],
    ];
    const body = encrypted
      ? { tags: [["p", pubkey], ["encrypted"]], content: customer.encrypt(pubkey, JSON.stringify(tags), "nip44") }
      : { tags, content: "" };
    const event = customer.sign({ ...body, kind: 5003, created_at: toSeconds(Date.now()) });
    this.#entries.set(event.id, { text, customer, outcomes: new Map() });
    for (const relay of random.chance(0.5) ? relays : [random.pick(relays)]) relay.add(event);
  }

  tally() {
    const { relays, pools } = this.#cluster;
    const texts = ({ outcomes }: Entry) => [...outcomes.values()].map(({ text }) => text);
    const isGivenUp = (text: string) => text.includes("its node was lost");
    const published = relays.flatMap(({ received }) => received.map((message) => JSON.stringify(message)));
    return {
      /** The contract's error for a job that was on three nodes as they were killed. */
      givenUp: this.#count((entry) => texts(entry).some(isGivenUp)),
      breaches: {
        lost: this.sent - this.answered,
        "answered twice": this.#count(({ outcomes }) => outcomes.size > 1),
        "answered wrongly": this.#count((entry) =>
          texts(entry).some((text) => !text.startsWith(`${entry.text} `) && !isGivenUp(text)),
        ),
        leaked: [...published, ...pools.flatMap(({ logs }) => logs.flat())].filter((text) => text.includes(SECRET))
          .length,
      },
    };
  }

  #count(holds: (entry: Entry) => boolean) {
    return [...this.#entries.values()].filter(holds).length;
  }

  #hear({ id, pubkey, kind, tags, content }: NostrEvent, relay: FaultyRelay) {
    if (kind === 7000 && tagValue(tags, "status") !== "error") return;
    const { customer, outcomes } = this.#entries.get(String(tagValue(tags, "e"))) as Entry;
    const text = tagValue(tags, "encrypted") ? customer.decrypt(pubkey, content) : content;
    outcomes.set(id, { text, relays: new Set(outcomes.get(id)?.relays).add(relay) });
  }
}
