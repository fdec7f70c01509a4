import { type Cancel, SECOND, toSeconds } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import type { EventTemplate, NostrEvent } from "../nostr/event.js";
import { ACCEPTED, type PublishResult, resultOfRejection } from "./reasons.js";
import type { RelayConnection } from "./relay-connection.js";

const AUTH_KIND = 22242;
const TIMEOUT = 5 * SECOND;

/** Signs the event that answers a relay's challenge. */
export type AuthSigner = (draft: EventTemplate) => NostrEvent | Promise<NostrEvent>;

interface Attempt {
  waiting: ((result: PublishResult) => void)[];
  cancelTimeout: Cancel;
  eventId?: string;
}

/**
 * Authenticates one connection (NIP-42). A challenge is answered only when the relay demands authentication, because
 * the answer tells the relay who we are.
 */
export class RelayAuth {
  readonly #connection: RelayConnection;
  readonly #sign: AuthSigner | undefined;
  #challenge: string | undefined;
  #attempt: Attempt | undefined;
  /** The relay's final response to our answer to the current challenge. */
  #result: PublishResult | undefined;

  constructor(connection: RelayConnection, sign: AuthSigner | undefined) {
    this.#connection = connection;
    this.#sign = sign;
  }

  /** Authenticates if that has not been done yet, and calls `then` with the result. */
  require(then: (result: PublishResult) => void): void {
    if (!this.#sign) then({ status: "refused", reason: "auth-required: there is no key to authenticate with" });
    else if (this.#result) then(this.#result);
    else if (this.#attempt) this.#attempt.waiting.push(then);
    else {
      this.#attempt = { waiting: [then], cancelTimeout: this.#connection.clock.after(TIMEOUT, () => this.#timeOut()) };
      void this.#answer();
    }
  }

  challenged(challenge: string): void {
    if (challenge === this.#challenge) return;
    this.#challenge = challenge;
    this.#result = undefined;
    void this.#answer();
  }

  /** Handles an OK message if it is for our AUTH event. Returns whether it was. */
  acknowledged(id: string, refusal: string | undefined): boolean {
    if (id !== this.#attempt?.eventId) return false;
    const result = refusal === undefined ? ACCEPTED : resultOfRejection(refusal);
    if (result.status !== "retry") this.#result = result;
    this.#finish(result);
    return true;
  }

  lost(): void {
    this.#attempt?.cancelTimeout();
    this.#attempt = this.#challenge = this.#result = undefined;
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
    const noChallenge = this.#challenge === undefined && !this.#connection.readBuffer.held;
    this.#finish(
      noChallenge
        ? { status: "refused", reason: "auth-required: the relay sent no challenge" }
        : { status: "retry", reason: `auth-required: not done within ${TIMEOUT / SECOND} s` },
    );
  }

  #finish(result: PublishResult): void {
    const attempt = this.#attempt;
    this.#attempt = undefined;
    attempt?.cancelTimeout();
    for (const then of attempt?.waiting ?? []) then(result);
  }
}
