import { SetupError } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";

/** Logs when a node joins and loses its pool, without repeating the same failure at every attempt to reconnect. */
export class ConnectionLog {
  readonly #address: string;
  readonly #log: Logger;
  /** The failures that have been logged since the node last joined. */
  readonly #logged = new Set<string>();
  everJoined = false;

  constructor(address: string, log: Logger) {
    this.#address = address;
    this.#log = log;
  }

  joined(pool: string): void {
    this.everJoined = true;
    this.#logged.clear();
    this.#log.info({ pool }, `Joined the pool at ${this.#address}.`);
  }

  dropped(error: Error): void {
    const refused = error instanceof SetupError;
    const cause = refused ? error.message : "unreachable";
    if (this.#logged.has(cause)) return;
    this.#logged.add(cause);
    const what = refused ? "refuses this node" : "cannot be reached";
    const advice = this.everJoined
      ? "Running jobs go on, and the node keeps trying."
      : "The node keeps trying. To run without that pool, use `npm start`, or set POOL_ADDRESS=embedded and NOSTR_RELAYS.";
    this.#log.warn(`The pool at ${this.#address} ${what} (${error.message}). ${advice}`);
  }
}
