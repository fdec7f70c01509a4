import { SECOND } from "../base/clock.js";
import { waitAtMost } from "../base/timeout.js";
import type { DashboardDeps } from "../pool/admin/dashboard-hook.js";

/** Less than the one second that Kubernetes allows a probe by default. */
const CONNECT_TIMEOUT = 0.8 * SECOND;
const NO_EVENT = { ids: ["0".repeat(64)] };

type ReadinessDeps = Pick<DashboardDeps, "store" | "relays" | "clock">;

export interface ReadinessChecks {
  database: boolean;
  relays: boolean;
}

/**
 * Checks whether the pool can receive a request and answer it. Nodes are not required, since they may only be able to
 * reach a ready pool.
 */
export class Readiness {
  readonly #deps: ReadinessDeps;
  readonly #probes = new Map<string, Promise<unknown>>();

  constructor(deps: ReadinessDeps) {
    this.#deps = deps;
  }

  async check(): Promise<ReadinessChecks> {
    const { store, relays, clock } = this.#deps;
    // A pool without runners does not connect to its relays, so send each a query to find out whether it is up.
    const probes = relays.links.filter((link) => !link.connected).map(({ url }) => this.#probe(url));
    if (!relays.connected) await waitAtMost(clock, CONNECT_TIMEOUT, Promise.all(probes));
    return { database: store.available, relays: relays.connected };
  }

  #probe(url: string): Promise<unknown> {
    const done = (): boolean => this.#probes.delete(url);
    const answer = this.#probes.get(url) ?? this.#deps.relays.link(url).query(NO_EVENT).then(done, done);
    this.#probes.set(url, answer);
    return answer;
  }
}
