import type { Cancel } from "../base/clock.js";
import { MIB } from "../base/limits.js";
import type { ReadBuffer } from "./read-buffer.js";

/** How many characters of messages may wait for one follower. Above it the link stops reading, so nothing is lost. */
const MAX_WAITING_LENGTH = 32 * MIB;

/** A call to a follower, which is busy until a returned promise settles. */
type Call = () => Promise<void> | undefined;

/** Calls one follower in order. Calls are queued while the follower is busy, so the link can keep reading. */
export class DeliveryQueue {
  readonly #readBuffer: ReadBuffer;
  readonly #failed: (error: unknown) => void;
  #waiting: { call: Call; length: number }[] = [];
  /** The oldest calls, reversed so that each can be taken with `pop`. */
  #next: { call: Call; length: number }[] = [];
  #length = 0;
  #busy: Promise<void> | undefined;
  #release: Cancel | undefined;

  /** `failed` is called when a call throws or rejects. The calls queued behind it are dropped. */
  constructor(readBuffer: ReadBuffer, failed: (error: unknown) => void) {
    this.#readBuffer = readBuffer;
    this.#failed = failed;
  }

  push(call: Call, length = 0): void {
    this.#waiting.push({ call, length });
    this.#length += length;
    this.#drain();
    if (this.#length > MAX_WAITING_LENGTH) this.#release ??= this.#readBuffer.hold();
  }

  clear(): void {
    this.#waiting = [];
    this.#next = [];
    this.#length = 0;
    this.#busy = undefined;
    this.#resumeReading();
  }

  #drain(): void {
    while (!this.#busy) {
      if (this.#next.length === 0) this.#next = this.#waiting.splice(0).reverse();
      const next = this.#next.pop();
      if (!next) return;
      this.#length -= next.length;
      try {
        const busy = next.call();
        if (busy) this.#await(busy);
      } catch (error) {
        this.#fail(error);
      }
    }
  }

  #await(busy: Promise<void>): void {
    this.#busy = busy;
    busy.then(
      () => {
        if (this.#busy !== busy) return;
        this.#busy = undefined;
        this.#drain();
        if (this.#length <= MAX_WAITING_LENGTH / 2) this.#resumeReading();
      },
      (error) => this.#busy === busy && this.#fail(error),
    );
  }

  #fail(error: unknown): void {
    // End the subscription before reading resumes, or new events would be queued at once.
    this.#failed(error);
    this.clear();
  }

  #resumeReading(): void {
    const release = this.#release;
    this.#release = undefined;
    release?.();
  }
}
