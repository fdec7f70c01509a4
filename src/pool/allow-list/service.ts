import { LRUCache } from "lru-cache";
import { type Clock, MINUTE, SECOND } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { withTimeout } from "../../base/timeout.js";
import { type Access, JOIN_STREAM, POLLING_CALLS } from "./access.js";
import { AllowListRules } from "./rules.js";

const MAX_CACHED_ANSWERS = 10_000;
const ANSWER_TTL = MINUTE;
const FAILURE_TTL = SECOND;
const TIMEOUT = 5 * SECOND;

/**
 * An allow-list served over HTTP. The service is asked about one id and action at a time, and its answers are cached.
 */
export class AllowListService implements Access {
  readonly #url: string;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #answers = new LRUCache<string, { allowed: Promise<boolean>; until: number }>({ max: MAX_CACHED_ANSWERS });
  #failing = false;

  constructor(url: string, clock: Clock, log: Logger) {
    this.#url = url;
    this.#clock = clock;
    this.#log = log;
  }

  async allows(id: string, action: string): Promise<boolean> {
    if (await this.#cached(id, action)) return true;
    // A service written for another pool denies the stream, whose name it does not know. The polling calls then decide.
    if (action !== JOIN_STREAM) return false;
    return (await Promise.all(POLLING_CALLS.map((call) => this.#cached(id, call)))).every(Boolean);
  }

  #cached(id: string, action: string): Promise<boolean> {
    const key = `${id} ${action}`;
    const cached = this.#answers.get(key);
    if (cached && cached.until > this.#clock.monotonic()) return cached.allowed;
    const answer = { allowed: this.#ask(id, action), until: this.#clock.monotonic() + ANSWER_TTL };
    this.#answers.set(key, answer);
    answer.allowed.catch(() => {
      answer.until = this.#clock.monotonic() + FAILURE_TTL;
    });
    return answer.allowed;
  }

  async #ask(id: string, action: string): Promise<boolean> {
    const url = new URL(this.#url);
    url.pathname = url.pathname.replace(/\/?$/, "/");
    url.searchParams.set("id", id);
    url.searchParams.set("method", action);
    try {
      const timeoutMessage = `No answer in ${TIMEOUT / SECOND} s.`;
      const rules = await withTimeout(this.#clock, TIMEOUT, (signal) => rulesAt(url, signal), timeoutMessage);
      const allowed = rules.allows(id, action);
      if (this.#failing) this.#log.info("The allow-list's service answers again.");
      this.#failing = false;
      return allowed;
    } catch (error) {
      // Only the host is named: the rest of the URL may hold a secret.
      const reason = messageOf((error as Error).cause ?? error);
      const failure = new Error(`The allow-list at ${url.host} (POOL_AUTH_SERVICE) cannot be used. ${reason}`);
      if (!this.#failing) this.#log.error(failure.message);
      this.#failing = true;
      throw failure;
    }
  }
}

async function rulesAt(url: URL, signal: AbortSignal): Promise<AllowListRules> {
  const response = await fetch(url, { signal });
  const text = await response.text();
  // These mean "denied". As errors they would be retried, so one unknown customer's request would block all later ones.
  if (response.status === 403 || response.status === 404) return new AllowListRules("{}");
  if (!response.ok) throw new Error(`It answers with status ${response.status}.`);
  return new AllowListRules(text);
}
