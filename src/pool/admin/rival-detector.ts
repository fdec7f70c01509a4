import { randomUUID } from "node:crypto";
import { type Clock, DAY, MINUTE, toSeconds } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { type NostrEvent, type Tag, tagValue } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import type { RelayLink } from "../../relay-client/relay-link.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";

/** An ephemeral kind, which relays pass on and do not store. */
export const POOL_PRESENCE = 21990;
const HELLO_INTERVAL = 2 * MINUTE;

export interface RivalDetectorDeps {
  store: Store;
  identity: Identity;
  clock: Clock;
  log: Logger;
  verify(event: NostrEvent): boolean;
}

/**
 * Notices another pool with our key and a different database, which would answer every request a second time.
 *
 * Each process stores a random id, and publishes it. One that started earlier and does not find that id in its
 * own database objects. An objection names the id, so replaying an old one stops nobody.
 */
export class RivalDetector {
  /** Resolves if an earlier pool objects to this process, which must then stop. */
  readonly objection: Promise<SetupError>;
  readonly #deps: RivalDetectorDeps;
  readonly #id = randomUUID();
  readonly #startedAt: number;
  #resolveObjection: (error: SetupError) => void = () => {};

  constructor(deps: RivalDetectorDeps) {
    this.#deps = deps;
    this.#startedAt = deps.clock.now();
    this.objection = new Promise((resolve) => {
      this.#resolveObjection = resolve;
    });
  }

  /** Publishes this process's id on one relay and listens for others', until its link closes. */
  watch(link: RelayLink): void {
    const { identity, clock, log } = this.#deps;
    let helloAt = Number.NEGATIVE_INFINITY;
    link.follow(
      { kinds: [POOL_PRESENCE], authors: [identity.pubkey] },
      {
        since: () => toSeconds(clock.now()),
        // Nothing is stored, so this only makes renewals of the subscription rare.
        overlap: DAY,
        event: (event) => void inBackground(this.#onPresence(event, link), log),
        caughtUp: () => {
          if (clock.monotonic() - helloAt < HELLO_INTERVAL) return;
          helloAt = clock.monotonic();
          void inBackground(this.#publishHello(link), log);
        },
      },
    );
  }

  async #publishHello(link: RelayLink): Promise<void> {
    await this.#deps.store.write((tx) => tx.processes.markSeen(this.#id, tx.now));
    await this.#publish(link, [
      ["process", this.#id],
      ["started", String(this.#startedAt)],
    ]);
  }

  async #onPresence(event: NostrEvent, link: RelayLink): Promise<void> {
    const { store, identity, verify, log } = this.#deps;
    const other = tagValue(event.tags, "process");
    if (other === this.#id || event.pubkey !== identity.pubkey || !verify(event)) return;
    if (tagValue(event.tags, "stop") === this.#id) {
      this.#resolveObjection(
        new SetupError(
          `Another pool on ${link.url} has this key (${identity.pubkey}) and a different database. Both would answer ` +
            "every request, so this one, which started later, stops. Stop the other, give this one a key of its own, " +
            "or give both the same DATABASE_URL.",
        ),
      );
    }
    const startedAt = Number(tagValue(event.tags, "started"));
    if (!other || !(startedAt > this.#startedAt || (startedAt === this.#startedAt && other > this.#id))) return;
    if (await store.read((tables) => tables.processes.has(other))) return;
    log.warn(
      { relay: link.url },
      "Another pool has started with this key and a different database. It is told to stop.",
    );
    await this.#publish(link, [["stop", other]]);
  }

  async #publish(link: RelayLink, tags: Tag[]): Promise<void> {
    const { identity, clock } = this.#deps;
    await link.publish(identity.sign({ kind: POOL_PRESENCE, tags, content: "", created_at: toSeconds(clock.now()) }));
  }
}
