import { type Cancel, type Clock, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { CallError } from "../client/call-error.js";
import type { Filter, NostrEvent } from "../nostr/event.js";
import { verifyEvent } from "../nostr/schnorr.js";
import { type LinkOptions, RelayLink } from "../relay-client/relay-link.js";

const PATIENCE = 15 * SECOND;

/** The relays on which a mandate's poll, ballots and jobs stand. Unlike the client's, they can insist on every answer. */
export class Board {
  readonly urls: readonly string[];
  readonly #links: RelayLink[];
  readonly #clock: Clock;

  constructor(urls: readonly string[], options: LinkOptions) {
    this.urls = urls;
    this.#links = urls.map((url) => new RelayLink(url, options));
    this.#clock = options.clock;
  }

  /** What all the relays hold, unverified. One that is silent may hold a ballot that turns the vote, so it throws. */
  async query(filter: Filter): Promise<NostrEvent[]> {
    const late = new AbortController();
    const cancel = this.#clock.after(PATIENCE, () => late.abort(new Error("it took too long")));
    const answers = this.#links.map((link) =>
      link.query(filter, late.signal).catch((cause: unknown) => {
        throw new CallError("unreachable", `${link.url} did not answer, and every relay must: ${messageOf(cause)}`);
      }),
    );
    return (await Promise.all(answers).finally(cancel)).flat();
  }

  /** The genuine event with this id. */
  async find(id: string): Promise<NostrEvent | undefined> {
    return (await this.query({ ids: [id] })).find((event) => verifyEvent(event));
  }

  /** Tells of each genuine event that matches, stored or new, once. */
  follow(filter: Filter, hear: (event: NostrEvent) => void): Cancel {
    const seen = new Set<string>();
    const event = (one: NostrEvent): undefined => {
      if (seen.has(one.id) || !verifyEvent(one)) return;
      seen.add(one.id);
      hear(one);
    };
    const cancels = this.#links.map((link) => link.follow(filter, { since: () => 0, event }));
    return () => {
      for (const cancel of cancels) cancel();
    };
  }

  /** Throws unless a relay takes the event. */
  async publish(event: NostrEvent): Promise<void> {
    const receipts = await Promise.all(this.#links.map((link) => link.publish(event)));
    const refusals = receipts.flatMap((receipt, index) =>
      receipt.status === "accepted" ? [] : [`${this.urls[index]}: ${receipt.reason}.`],
    );
    if (refusals.length < receipts.length) return;
    throw new CallError("unreachable", ["No relay took the event.", ...refusals].join(" "));
  }

  close(): void {
    for (const link of this.#links) link.close();
  }
}
