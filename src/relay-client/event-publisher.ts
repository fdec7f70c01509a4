import { type Cancel, SECOND } from "../base/clock.js";
import { withTimeout } from "../base/timeout.js";
import type { NostrEvent } from "../nostr/event.js";
import { ACCEPTED, byteLength, categorizeReason, type PublishResult, resultOfRejection } from "./reasons.js";
import type { RelayAuth } from "./relay-auth.js";
import { LINK_CLOSED, type RelayConnection } from "./relay-connection.js";

const OK_TIMEOUT = 5 * SECOND;
const NO_OK: PublishResult = { status: "retry", reason: `no OK within ${OK_TIMEOUT / SECOND} s` };
const CLOSE_CODE_TOO_LARGE = 1009;
/** strfry drops the connection, with no close code, at a message over this size. */
const RISKY_BYTES = 128 * 1024;
const MAX_DROPS = 3;

/** Asks the relay for the events with these ids. */
export type LookUp = (ids: string[], signal: AbortSignal) => Promise<NostrEvent[]>;

interface Attempt {
  id: string;
  message: string;
  receipt: Promise<PublishResult>;
  resolve(receipt: PublishResult): void;
  authenticated: boolean;
  /** Set once the event is sent. */
  cancelTimeout?: Cancel;
  /** What the attempt comes to, unless the relay turns out to have the event. */
  refusal?: PublishResult;
}

/** Sends events, and finds out what became of each. */
export class EventPublisher {
  readonly #connection: RelayConnection;
  readonly #auth: RelayAuth;
  readonly #lookUp: LookUp;
  readonly #attempts = new Map<string, Attempt>();
  #overdue: Attempt[] = [];
  /** The large event that was on its way when the connection last dropped, and how often in a row it was. */
  #suspect = { id: "", drops: 0 };

  constructor(connection: RelayConnection, auth: RelayAuth, lookUp: LookUp) {
    this.#connection = connection;
    this.#auth = auth;
    this.#lookUp = lookUp;
  }

  get size(): number {
    return this.#attempts.size;
  }

  publish(event: NostrEvent): Promise<PublishResult> {
    if (this.#connection.isClosed) return Promise.resolve({ status: "retry", reason: LINK_CLOSED });
    const earlier = this.#attempts.get(event.id);
    if (earlier) return earlier.receipt;
    let resolve!: Attempt["resolve"];
    const receipt = new Promise<PublishResult>((settle) => {
      resolve = settle;
    });
    const attempt = { id: event.id, message: JSON.stringify(["EVENT", event]), receipt, resolve, authenticated: false };
    this.#attempts.set(event.id, attempt);
    if (this.#connection.isOpen) this.#send(attempt);
    else this.#connection.connect();
    return receipt;
  }

  opened(): void {
    for (const attempt of this.#attempts.values()) this.#send(attempt);
  }

  acknowledged(id: string, refusal: string | undefined): void {
    const attempt = this.#attempts.get(id);
    if (!attempt) return;
    if (refusal === undefined) this.#settle(attempt, ACCEPTED);
    else if (categorizeReason(refusal) !== "auth-required" || attempt.authenticated)
      this.#settle(attempt, resultOfRejection(refusal));
    else this.#authenticate(attempt);
  }

  /**
   * The relay found a message too large, and did not say which. If any unanswered message is too large, the largest
   * is. It is an event only if that is larger than `otherBytes`.
   */
  tooLarge(reason: string, otherBytes: number): void {
    const attempt = this.#largestOver(otherBytes);
    if (attempt) attempt.refusal = { status: "refused", reason };
  }

  lost(error: Error, otherBytes: number): void {
    const code = "code" in error ? error.code : undefined;
    // Without a code it was we who hung up. After a NOTICE the event at fault is known already.
    if (code !== undefined && ![...this.#attempts.values()].some(({ refusal }) => refusal)) {
      if (code === CLOSE_CODE_TOO_LARGE) this.tooLarge("the event is too large for the relay", otherBytes);
      else this.#countDrop();
    }
    const receipt: PublishResult = {
      status: code === "ERR_BLOCKED_ADDRESS" ? "refused" : "retry",
      reason: error.message,
    };
    for (const attempt of this.#attempts.values()) this.#settle(attempt, attempt.refusal ?? receipt);
  }

  /** An event that brings the connection down each time would keep all others from the relay. */
  #countDrop(): void {
    const id = this.#largestOver(RISKY_BYTES)?.id;
    if (!id) return;
    this.#suspect = { id, drops: id === this.#suspect.id ? this.#suspect.drops + 1 : 1 };
    if (this.#suspect.drops >= MAX_DROPS) this.tooLarge("the event is too large: the relay hangs up on it", 0);
  }

  #largestOver(bytes: number): Attempt | undefined {
    let largest: Attempt | undefined;
    let most = bytes;
    for (const attempt of this.#attempts.values()) {
      const size = attempt.cancelTimeout && !attempt.refusal ? byteLength(attempt.message) : 0;
      if (size > most) [largest, most] = [attempt, size];
    }
    return largest;
  }

  #send(attempt: Attempt): void {
    attempt.cancelTimeout = this.#connection.clock.after(OK_TIMEOUT, () => this.#timeOut(attempt));
    this.#connection.send(attempt.message);
  }

  #authenticate(attempt: Attempt): void {
    attempt.cancelTimeout?.();
    attempt.authenticated = true;
    this.#auth.require((receipt) => {
      if (receipt.status !== "accepted") this.#settle(attempt, receipt);
      else if (this.#isPending(attempt)) this.#send(attempt);
    });
  }

  #timeOut(attempt: Attempt): void {
    this.#overdue.push(attempt);
    // Events that time out together share one question.
    attempt.cancelTimeout = this.#connection.clock.after(0, () => void this.#askAfterOverdue());
  }

  /** Some relays store an event and never say so. */
  async #askAfterOverdue(): Promise<void> {
    const overdue = this.#overdue.splice(0).filter((attempt) => this.#isPending(attempt));
    if (overdue.length === 0) return;
    const ids = overdue.map(({ id }) => id);
    const events = await withTimeout(this.#connection.clock, OK_TIMEOUT, (late) =>
      this.#lookUp(ids, late).catch(() => []),
    );
    const stored = new Set(events.map(({ id }) => id));
    for (const attempt of overdue)
      this.#settle(attempt, stored.has(attempt.id) ? ACCEPTED : (attempt.refusal ?? NO_OK));
  }

  #isPending(attempt: Attempt): boolean {
    return this.#attempts.get(attempt.id) === attempt;
  }

  #settle(attempt: Attempt, receipt: PublishResult): void {
    if (!this.#isPending(attempt)) return;
    this.#attempts.delete(attempt.id);
    attempt.cancelTimeout?.();
    attempt.resolve(receipt);
  }
}
