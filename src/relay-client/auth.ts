import { type Cancel, SECOND, toSeconds } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import type { EventTemplate, NostrEvent } from "../nostr/event.js";
import type { Connection } from "./connection.js";
import { ACCEPTED, type Receipt, receiptFor } from "./reasons.js";

const AUTH_KIND = 22242;
const TIMEOUT = 5 * SECOND;

export type Sign = (draft: EventTemplate) => NostrEvent | Promise<NostrEvent>;

interface Attempt {
  waiting: ((receipt: Receipt) => void)[];
  cancelTimeout: Cancel;
  eventId?: string;
}

/** NIP-42. A challenge is answered only once the relay demands it, since the answer tells the relay who we are. */
export class Auth {
  readonly #connection: Connection;
  readonly #sign: Sign | undefined;
  #challenge: string | undefined;
  #attempt: Attempt | undefined;
  /** What came of answering the current challenge. */
  #verdict: Receipt | undefined;

  constructor(connection: Connection, sign: Sign | undefined) {
    this.#connection = connection;
    this.#sign = sign;
  }

  /** Authenticates, unless that has been done, and tells how it went. */
  require(then: (receipt: Receipt) => void): void {
    if (!this.#sign) then({ status: "refused", reason: "auth-required: there is no key to authenticate with" });
    else if (this.#verdict) then(this.#verdict);
    else if (this.#attempt) this.#attempt.waiting.push(then);
    else {
      this.#attempt = { waiting: [then], cancelTimeout: this.#connection.clock.after(TIMEOUT, () => this.#timeOut()) };
      void this.#answer();
    }
  }

  challenged(challenge: string): void {
    if (challenge === this.#challenge) return;
    this.#challenge = challenge;
    this.#verdict = undefined;
    void this.#answer();
  }

  /** Takes an OK if it is for our answer, and says whether it was. */
  acknowledged(id: string, refusal: string | undefined): boolean {
    if (id !== this.#attempt?.eventId) return false;
    const receipt = refusal === undefined ? ACCEPTED : receiptFor(refusal);
    if (receipt.status !== "retry") this.#verdict = receipt;
    this.#finish(receipt);
    return true;
  }

  lost(): void {
    this.#attempt?.cancelTimeout();
    this.#attempt = this.#challenge = this.#verdict = undefined;
  }

  async #answer(): Promise<void> {
    const attempt = this.#attempt;
    const challenge = this.#challenge;
    if (!this.#sign || !attempt || challenge === undefined) return;
    const tags = [
      ["relay", this.#connection.url],
      ["challenge", challenge],
    ];
    try {
      const created_at = toSeconds(this.#connection.clock.now());
      const event = await this.#sign({ kind: AUTH_KIND, created_at, tags, content: "" });
      if (attempt !== this.#attempt || challenge !== this.#challenge) return;
      attempt.eventId = event.id;
      this.#connection.send(JSON.stringify(["AUTH", event]));
    } catch (error) {
      if (attempt !== this.#attempt) return;
      this.#finish({ status: "retry", reason: `auth-required: signing the answer failed: ${messageOf(error)}` });
    }
  }

  #timeOut(): void {
    const noChallenge = this.#challenge === undefined && !this.#connection.inbox.held;
    this.#finish(
      noChallenge
        ? { status: "refused", reason: "auth-required: the relay sent no challenge" }
        : { status: "retry", reason: `auth-required: not done within ${TIMEOUT / SECOND} s` },
    );
  }

  #finish(receipt: Receipt): void {
    const attempt = this.#attempt;
    this.#attempt = undefined;
    attempt?.cancelTimeout();
    for (const then of attempt?.waiting ?? []) then(receipt);
  }
}
