import { SECOND, sleep } from "../base/clock.js";
import type { DashboardDeps } from "../pool/start.js";

/** Under the second that Kubernetes gives a probe. */
const PATIENCE = 0.8 * SECOND;
const NO_EVENT = { ids: ["0".repeat(64)] };

export interface Checks {
  database: boolean;
  relays: boolean;
}

/** Whether the pool can take a request and answer it. Nodes do not count: they may need it ready in order to join. */
export class Readiness {
  readonly #parts: DashboardDeps;
  readonly #dialling = new Map<string, Promise<unknown>>();

  constructor(parts: DashboardDeps) {
    this.#parts = parts;
  }

  async check(): Promise<Checks> {
    const { pool, clock } = this.#parts;
    const links = [...pool.relays.own.values()];
    // Until a runner joins the pool has no use for its relays, so only a question shows whether they are there.
    const answers = links.filter((link) => !link.connected).map(({ url }) => this.#ask(url));
    const connected = (): boolean => links.some((link) => link.connected);
    if (!connected()) await Promise.race([Promise.all(answers), sleep(clock, PATIENCE)]);
    return { database: pool.store.available, relays: connected() };
  }

  #ask(url: string): Promise<unknown> {
    const done = (): boolean => this.#dialling.delete(url);
    const answer = this.#dialling.get(url) ?? this.#parts.pool.relays.link(url).query(NO_EVENT).then(done, done);
    this.#dialling.set(url, answer);
    return answer;
  }
}
