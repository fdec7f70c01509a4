import type { Cancel } from "../base/clock.js";

interface MessageReader {
  read(text: string): void;
  pause(): void;
  resume(): void;
}

/**
 * Back-pressure for a connection. It passes messages on in order, and while any consumer holds it, it pauses the socket
 * and buffers what still arrives. A hold stalls all the connection's traffic, so it is a last resort.
 */
export class ReadBuffer {
  readonly #reader: MessageReader;
  readonly #holds = new Set<object>();
  #waiting: string[] = [];
  #next = 0;
  #holdCount = 0;

  constructor(reader: MessageReader) {
    this.#reader = reader;
  }

  get held(): boolean {
    return this.#holds.size > 0;
  }

  /** Returns a function that tells whether the buffer has been held at any time since this call. */
  watch(): () => boolean {
    const released = this.#holdCount - this.#holds.size;
    return () => this.#holdCount > released;
  }

  push(text: string): void {
    if (this.#holds.size > 0) this.#waiting.push(text);
    else this.#reader.read(text);
  }

  /** Pauses reading until the returned function is called. */
  hold(): Cancel {
    const hold = {};
    this.#holds.add(hold);
    this.#holdCount++;
    this.#reader.pause();
    return () => {
      if (this.#holds.delete(hold)) this.#drain();
    };
  }

  clear(): void {
    this.#waiting = [];
    this.#next = 0;
  }

  #drain(): void {
    while (this.#holds.size === 0) {
      const text = this.#waiting[this.#next++];
      if (text === undefined) {
        this.clear();
        this.#reader.resume();
        return;
      }
      this.#reader.read(text);
    }
  }
}
