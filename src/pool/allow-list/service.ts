import { LRUCache } from "lru-cache";
import { type Clock, MINUTE, SECOND } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { withTimeout } from "../../base/timeout.js";
import { type Access, JOIN_STREAM, POLLING_CALLS } from "./access.js";
import { AllowListRules } from "./rules.js";

const KEPT_ANSWERS = 10_000;
const ANSWER_LIFE = MINUTE;
const FAILURE_LIFE = SECOND;
const TIMEOUT = 5 * SECOND;

/** An allow-list that an HTTP service gives out, asked for one id and action at a time. */
export class AllowListService implements Access {
  readonly #url: string;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #answers = new LRUCache<string, { verdict: Promise<boolean>; until: number }>({ max: KEPT_ANSWERS });
  #failing = false;

  constructor(url: string, clock: Clock, log: Logger) {
    this.#url = url;
    this.#clock = clock;
    this.#log = log;
  }

  async allows(id: string, action: string): Promise<boolean> {
    if (await this.#recall(id, action)) return true;
    // A service that was written for another pool refuses a name that it has never heard of.
    if (action !== JOIN_STREAM) return false;
    return (await Promise.all(POLLING_CALLS.map((call) => this.#recall(id, call)))).every(Boolean);
  }

  #recall(id: string, action: string): Promise<boolean> {
    const key = `${id} ${action}`;
    const kept = this.#answers.get(key);
    if (kept && kept.until > this.#clock.now()) return kept.verdict;
    const answer = { verdict: this.#ask(id, action), until: this.#clock.now() + ANSWER_LIFE };
    this.#answers.set(key, answer);
    answer.verdict.catch(() => {
      answer.until = this.#clock.now() + FAILURE_LIFE;
    });
    return answer.verdict;
  }

  async #ask(id: string, action: string): Promise<boolean> {
    const url = new URL(this.#url);
    url.pathname = url.pathname.replace(/\/?$/, "/");
    url.searchParams.set("id", id);
    url.searchParams.set("method", action);
    try {
      const tooLate = `No answer in ${TIMEOUT / SECOND} s.`;
      const rules = await withTimeout(this.#clock, TIMEOUT, (late) => rulesAt(url, late), tooLate);
      const verdict = rules.allows(id, action);
      if (this.#failing) this.#log.info("The allow-list's service answers again.");
      this.#failing = false;
      return verdict;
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
  // Were these an outage, one unknown customer's request would wait for ever, and hold up the rest.
  if (response.status === 403 || response.status === 404) return new AllowListRules("{}");
  if (!response.ok) throw new Error(`It answers with status ${response.status}.`);
  return new AllowListRules(text);
}
