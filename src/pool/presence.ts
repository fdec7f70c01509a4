import { type Clock, repeat } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { TIMING } from "../base/limits.js";
import { SERVICE_BEAT } from "../nip90/service.js";
import { type Access, SERVICE_PREFIX } from "./access.js";
import type { Announcer } from "./announcer.js";
import type { Introduction } from "./hello.js";
import type { Listings } from "./listings.js";
import type { Registry } from "./registry.js";

export interface PresenceParts {
  registry: Registry;
  announcer: Announcer;
  listings: Listings;
  access: Access;
  clock: Clock;
}

/** What makes a connected node known: its stored filters, its announcement and its services' listings. All expire. */
export class Presence {
  readonly #node: string;
  readonly #introduction: Introduction;
  readonly #parts: PresenceParts;

  constructor(node: string, introduction: Introduction, parts: PresenceParts) {
    this.#node = node;
    this.#introduction = introduction;
    this.#parts = parts;
  }

  /** Throws a SetupError if the node may not answer under one of its services' keys. */
  async check(): Promise<void> {
    for (const { id } of this.#introduction.services) {
      if (await this.#parts.access.allows(this.#node, SERVICE_PREFIX + id)) continue;
      throw new SetupError(`The pool's allow-list does not let the node ${this.#node} be "${SERVICE_PREFIX}${id}".`);
    }
  }

  /** Resolves once the node is known, and keeps it so until the signal aborts. `guard` is given each renewal. */
  async keep(signal: AbortSignal, guard: (renewal: Promise<unknown>) => Promise<unknown>): Promise<void> {
    const { clock } = this.#parts;
    await Promise.all([this.#advertise(), this.#list()]);
    void repeat(clock, TIMING.reannounce, signal, () => guard(this.#advertise()));
    if (this.#introduction.services.length > 0) void repeat(clock, SERVICE_BEAT, signal, () => guard(this.#list()));
  }

  async #advertise(): Promise<void> {
    const { profile, runners, actions } = this.#introduction;
    await this.#parts.registry.register(runners.map(({ runner }) => runner));
    await this.#parts.announcer.announce(this.#node, profile, actions);
  }

  #list(): Promise<unknown> {
    return Promise.all(this.#introduction.services.map((service) => this.#parts.listings.keep(service)));
  }
}
