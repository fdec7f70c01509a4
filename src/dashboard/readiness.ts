import { SECOND, sleep } from "../base/clock.js";
import type { DashboardDeps } from "../pool/start.js";

/** Under the second that Kubernetes gives a probe. */
const CONNECT_TIMEOUT = 0.8 * SECOND;
const NO_EVENT = { ids: ["0".repeat(64)] };

export interface ReadinessChecks {
  database: boolean;
  relays: boolean;
}

/** Whether the pool can take a request and answer it. Nodes do not count: they may need it ready in order to join. */
export class Readiness {
  readonly #deps: DashboardDeps;
  readonly #probes = new Map<string, Promise<unknown>>();

  constructor(deps: DashboardDeps) {
    this.#deps = deps;
  }

  async check(): Promise<ReadinessChecks> {
    const { pool, clock } = this.#deps;
    const links = pool.relays.links;
    // Until a runner joins the pool has no use for its relays, so only a question shows whether they are there.
    const answers = links.filter((link) => !link.connected).map(({ url }) => this.#probe(url));
    const connected = (): boolean => links.some((link) => link.connected);
    if (!connected()) await Promise.race([Promise.all(answers), sleep(clock, CONNECT_TIMEOUT)]);
    return { database: pool.store.available, relays: connected() };
  }

  #probe(url: string): Promise<unknown> {
    const done = (): boolean => this.#probes.delete(url);
    const answer = this.#probes.get(url) ?? this.#deps.pool.relays.link(url).query(NO_EVENT).then(done, done);
    this.#probes.set(url, answer);
    return answer;
  }
}
