import { type Clock, repeat, SECOND, sleep } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { SERVICE_HEARTBEAT_INTERVAL } from "../../nip90/service.js";
import { inBackground } from "../../store/in-background.js";
import { type Access, SERVICE_PREFIX } from "../allow-list/access.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";
import type { NodeHello } from "./hello.js";
import type { NodeAnnouncer } from "./node-announcer.js";
import type { ServiceListings } from "./service-listings.js";

/** How long a node may be gone before it is announced as offline. The lease of a closed stream has expired by then. */
const OFFLINE_AFTER = 15 * SECOND;

export interface NodePresenceDeps {
  registry: RunnerRegistry;
  announcer: NodeAnnouncer;
  listings: ServiceListings;
  access: Access;
  clock: Clock;
  log: Logger;
  /** Aborts when the pool closes. */
  signal: AbortSignal;
}

/** Registers a connected node's runners, announces the node and lists its services. All three expire unless renewed. */
export class NodePresence {
  readonly #deps: NodePresenceDeps;

  constructor(deps: NodePresenceDeps) {
    this.#deps = deps;
  }

  /** Throws a SetupError if the allow-list does not let the node answer under one of its services' keys. */
  async checkServices(node: string, { services }: NodeHello): Promise<void> {
    for (const { id } of services) {
      if (await this.#deps.access.allows(node, SERVICE_PREFIX + id)) continue;
      throw new SetupError(`The pool's allow-list does not let the node ${node} be "${SERVICE_PREFIX}${id}".`);
    }
  }

  /**
   * Resolves once everything is stored, and renews it until the signal aborts. Each renewal is passed to `guard`, which
   * must handle its failure. A node that does not come back is then announced as offline.
   */
  async maintain(
    node: string,
    { profile, runners, actions, services }: NodeHello,
    signal: AbortSignal,
    guard: (renewal: Promise<unknown>) => Promise<unknown>,
  ): Promise<void> {
    const { registry, announcer, listings, clock, log } = this.#deps;
    const announce = async (): Promise<void> => {
      await registry.register(runners.map(({ runner }) => runner));
      await announcer.announce(node, profile, actions);
    };
    const list = (): Promise<unknown> => Promise.all(services.map((service) => listings.renew(service)));
    await Promise.all([announce(), list()]);
    const announcing = repeat(clock, TIMING.reannounce, signal, () => guard(announce()));
    void inBackground(
      announcing.then(() => this.#afterLeaving(node)),
      log,
    );
    if (services.length > 0) void repeat(clock, SERVICE_HEARTBEAT_INTERVAL, signal, () => guard(list()));
  }

  async #afterLeaving(node: string): Promise<void> {
    const { announcer, clock, signal } = this.#deps;
    await sleep(clock, OFFLINE_AFTER, signal);
    if (!signal.aborted) await announcer.announceIfOffline(node);
  }
}
