import type { Cancel } from "../base/clock.js";

interface MessageReader {
  read(text: string): void;
  pause(): void;
  resume(): void;
}

/** Passes messages on in order, and keeps them back while anyone holds it. This is the link's last resort. */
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

  /** Starts a watch that tells whether the inbox has been held at any time since. */
  watch(): () => boolean {
    const released = this.#holdCount - this.#holds.size;
    return () => this.#holdCount > released;
  }

  push(text: string): void {
    if (this.#holds.size > 0) this.#waiting.push(text);
    else this.#reader.read(text);
  }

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
