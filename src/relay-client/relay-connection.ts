import { backoff } from "../base/backoff.js";
import { type Cancel, type Clock, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { parseJson } from "../base/json.js";
import type { Logger } from "../base/logger.js";
import { ReadBuffer } from "./read-buffer.js";
import type { Dial, RelaySocket } from "./socket.js";

const HANDSHAKE_TIMEOUT = 10 * SECOND;
/** A connection that ends sooner than this does not reset the back-off. */
const STABLE_AFTER = 5 * SECOND;
/** A relay counts as dead once the attempts to connect have failed for this long. */
const DEAD_AFTER = 20 * SECOND;

/** `new` has yet to connect for the first time, `lost` has been connected, and either turns `dead` after a while. */
export type RelayStatus = "new" | "connected" | "lost" | "dead";

export const LINK_CLOSED = "the link is closed";

export interface ConnectionOptions {
  dial: Dial;
  clock: Clock;
  log: Logger;
}

export interface ConnectionListener {
  /** Whether any publish or subscription is waiting for the relay. If not, the connection is not redialled. */
  needed(): boolean;
  open(): void;
  message(message: unknown[], length: number): void;
  /** The connection has ended, or an attempt to make it has failed. */
  lost(error: Error): void;
}

type State =
  | { name: "idle" | "closed" }
  | { name: "waiting"; cancel: Cancel }
  | { name: "dialling"; socket: RelaySocket; cancel: Cancel }
  | { name: "open"; socket: RelaySocket; since: number };

/** The WebSocket to one relay. It connects on demand, with exponential back-off after failures. */
export class RelayConnection {
  readonly url: string;
  readonly clock: Clock;
  readonly log: Logger;
  readonly readBuffer = new ReadBuffer({
    read: (text) => this.#read(text),
    pause: () => this.#socket?.pause?.(),
    resume: () => this.#socket?.resume?.(),
  });
  readonly #dial: Dial;
  readonly #listener: ConnectionListener;
  #state: State = { name: "idle" };
  #status: RelayStatus = "new";
  #downSince: number | undefined;
  #failures = 0;
  #nextDial = 0;
  #reportedDown = false;
  #messageCount = 0;

  constructor(url: string, { dial, clock, log }: ConnectionOptions, listener: ConnectionListener) {
    this.url = url;
    this.clock = clock;
    this.log = log;
    this.#dial = dial;
    this.#listener = listener;
  }

  get isOpen(): boolean {
    return this.#state.name === "open";
  }

  get status(): RelayStatus {
    return this.isClosed ? "dead" : this.#status;
  }

  get isClosed(): boolean {
    return this.#state.name === "closed";
  }

  /** How many well-formed messages the relay has sent. */
  get messageCount(): number {
    return this.#messageCount;
  }

  get #socket(): RelaySocket | undefined {
    return this.#state.name === "open" ? this.#state.socket : undefined;
  }

  /** Starts connecting, unless already connected or connecting. The listener then gets `open` or `lost`. */
  connect(): void {
    if (this.#state.name !== "idle") return;
    const delay = this.#nextDial - this.clock.monotonic();
    if (delay > 0) this.#state = { name: "waiting", cancel: this.clock.after(delay, () => this.#attempt()) };
    else this.#attempt();
  }

  send(text: string): void {
    this.#socket?.send(text);
  }

  /** Closes the socket as failed, and sets the back-off for the next attempt. */
  drop(error: Error): void {
    const steady = this.#state.name === "open" && this.clock.monotonic() - this.#state.since >= STABLE_AFTER;
    this.#failures = steady ? 1 : this.#failures + 1;
    this.#nextDial = this.clock.monotonic() + backoff(this.#failures);
    this.#downSince ??= this.clock.monotonic();
    if (this.isOpen) this.#status = "lost";
    // Only a failed attempt decides this, because time also passes while this process is frozen.
    else if (this.clock.monotonic() - this.#downSince >= DEAD_AFTER) this.#status = "dead";
    this.#leave({ name: "idle" });
    if (!this.#reportedDown && this.#listener.needed()) {
      this.#reportedDown = true;
      this.log.warn(`Relay ${this.url} is down: ${error.message}. It is tried again for as long as it is needed.`);
    }
    this.#listener.lost(error);
  }

  close(): void {
    this.#leave({ name: "closed" });
    this.#listener.lost(new Error(LINK_CLOSED));
  }

  #leave(next: State): void {
    const state = this.#state;
    this.#state = next;
    this.readBuffer.clear();
    if ("cancel" in state) state.cancel();
    if ("socket" in state) state.socket.close();
  }

  #attempt(): void {
    this.#state = { name: "idle" };
    if (!this.#listener.needed()) return;
    this.#downSince ??= this.clock.monotonic();
    try {
      const current = (): boolean => "socket" in this.#state && this.#state.socket === socket;
      const socket = this.#dial(this.url, {
        open: () => current() && this.#opened(socket),
        message: (text) => current() && this.readBuffer.push(text),
        close: (error) => current() && this.drop(error ?? new Error("it closed the connection")),
      });
      const giveUp = (): void => this.drop(new Error(`no handshake within ${HANDSHAKE_TIMEOUT / SECOND} s`));
      this.#state = { name: "dialling", socket, cancel: this.clock.after(HANDSHAKE_TIMEOUT, giveUp) };
    } catch (error) {
      const fail = (): void => this.drop(error instanceof Error ? error : new Error(messageOf(error)));
      this.#state = { name: "waiting", cancel: this.clock.after(0, fail) };
    }
  }

  #opened(socket: RelaySocket): void {
    if ("cancel" in this.#state) this.#state.cancel();
    this.#state = { name: "open", socket, since: this.clock.monotonic() };
    this.#status = "connected";
    this.#downSince = undefined;
    if (this.readBuffer.held) socket.pause?.();
    this.#listener.open();
  }

  #read(text: string): void {
    const message = parseJson(text);
    if (!Array.isArray(message)) return;
    this.#messageCount++;
    // Only a real answer counts as recovery: a failing relay may accept each connection and then drop it.
    if (this.#reportedDown && (message[0] === "OK" || message[0] === "EOSE")) {
      this.#reportedDown = false;
      this.log.info(`Relay ${this.url} is back.`);
    }
    this.#listener.message(message, text.length);
  }
}
