import { readFileSync } from "node:fs";
import { type Clock, SECOND } from "../../base/clock.js";
import { messageOf, SetupError } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { type Access, SUBMIT_REQUEST } from "./access.js";
import { AllowListRules } from "./rules.js";

const RELOAD_INTERVAL = SECOND;

/**
 * An allow-list in a file. The file is read again at most once a second instead of being watched, because editors and
 * mounted volumes replace files, which breaks a watch.
 */
export class AllowListFile implements Access {
  readonly #path: string;
  readonly #clock: Clock;
  readonly #log: Logger;
  #text?: string;
  #rules: AllowListRules | SetupError;
  #readAt: number;

  /** Throws a SetupError if the file cannot be used. */
  constructor(path: string, clock: Clock, log: Logger) {
    this.#path = path;
    this.#clock = clock;
    this.#log = log;
    this.#readAt = clock.monotonic();
    this.#rules = this.#read();
    if (this.#rules instanceof SetupError) throw this.#rules;
    if (!this.#rules.allows("*", SUBMIT_REQUEST)) {
      log.warn(`Only customers whom ${path} names are served. To serve all, allow ${SUBMIT_REQUEST} for "*".`);
    }
  }

  async allows(id: string, action: string): Promise<boolean> {
    if (this.#clock.monotonic() - this.#readAt >= RELOAD_INTERVAL) this.#reload();
    if (this.#rules instanceof SetupError) throw this.#rules;
    return this.#rules.allows(id, action);
  }

  #reload(): void {
    const before = this.#rules;
    this.#readAt = this.#clock.monotonic();
    this.#rules = this.#read();
    if (this.#rules instanceof AllowListRules) {
      if (this.#rules !== before) this.#log.info(`The allow-list ${this.#path} has changed, and is in force.`);
    } else if (this.#rules.message !== messageOf(before)) {
      this.#log.error(`${this.#rules.message} Until it is fixed nobody is let in, and requests wait.`);
    }
  }

  #read(): AllowListRules | SetupError {
    try {
      const text = readFileSync(this.#path, "utf8");
      if (text === this.#text) return this.#rules;
      const rules = new AllowListRules(text);
      this.#text = text;
      return rules;
    } catch (error) {
      this.#text = undefined;
      return new SetupError(`The allow-list ${this.#path} (POOL_AUTH_SERVICE) cannot be used. ${messageOf(error)}`);
    }
  }
}
