import { SetupError } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";

/** Tells the operator when a node finds and loses its pool, and not at every attempt in between. */
export class ConnectionLog {
  readonly #address: string;
  readonly #log: Logger;
  /** The failures that have been told since the node last joined. */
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
