import { type Clock, repeat } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { TIMING } from "../../base/limits.js";
import { SERVICE_HEARTBEAT_INTERVAL } from "../../nip90/service.js";
import { type Access, SERVICE_PREFIX } from "../allow-list/access.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";
import type { NodeHello } from "./hello.js";
import type { NodeAnnouncer } from "./node-announcer.js";
import type { ServiceListings } from "./service-listings.js";

export interface NodePresenceDeps {
  registry: RunnerRegistry;
  announcer: NodeAnnouncer;
  listings: ServiceListings;
  access: Access;
  clock: Clock;
}

/** What makes a connected node known: its stored filters, its announcement and its services' listings. All expire. */
export class NodePresence {
  readonly #node: string;
  readonly #hello: NodeHello;
  readonly #deps: NodePresenceDeps;

  constructor(node: string, hello: NodeHello, deps: NodePresenceDeps) {
    this.#node = node;
    this.#hello = hello;
    this.#deps = deps;
  }

  /** Throws a SetupError if the node may not answer under one of its services' keys. */
  async check(): Promise<void> {
    for (const { id } of this.#hello.services) {
      if (await this.#deps.access.allows(this.#node, SERVICE_PREFIX + id)) continue;
      throw new SetupError(`The pool's allow-list does not let the node ${this.#node} be "${SERVICE_PREFIX}${id}".`);
    }
  }

  /** Resolves once the node is known, and keeps it so until the signal aborts. `guard` is given each renewal. */
  async keep(signal: AbortSignal, guard: (renewal: Promise<unknown>) => Promise<unknown>): Promise<void> {
    const { clock } = this.#deps;
    await Promise.all([this.#advertise(), this.#list()]);
    void repeat(clock, TIMING.reannounce, signal, () => guard(this.#advertise()));
    if (this.#hello.services.length > 0)
      void repeat(clock, SERVICE_HEARTBEAT_INTERVAL, signal, () => guard(this.#list()));
  }

  async #advertise(): Promise<void> {
    const { profile, runners, actions } = this.#hello;
    await this.#deps.registry.register(runners.map(({ runner }) => runner));
    await this.#deps.announcer.announce(this.#node, profile, actions);
  }

  #list(): Promise<unknown> {
    return Promise.all(this.#hello.services.map((service) => this.#deps.listings.renew(service)));
  }
}
