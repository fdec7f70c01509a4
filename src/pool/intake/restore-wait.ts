import { type Clock, DAY, MINUTE, SECOND, sleep, toSeconds } from "../../base/clock.js";
import type { Logger } from "../../base/logger.js";
import { waitAtMost } from "../../base/timeout.js";
import type { NostrEvent } from "../../nostr/event.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import type { Store } from "../../store/store.js";
import { LAST_ANSWER } from "../../store/tables/cursor-table.js";
import type { Transaction } from "../../store/transaction.js";
import { STALE_AFTER } from "./rollback-check.js";

const WAIT = 2 * MINUTE;
/** The wait for a relay that was dead before the backup too, so that it costs little to have one in the list. */
const SHORT_WAIT = 20 * SECOND;
/** A relay counts as dead if it had not answered for this long when another did. */
const DEAD_AFTER = DAY;
const LOG_AFTER = 3 * SECOND;

export interface RestoreWaitDeps {
  store: Store;
  relays: RelaySet;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

/**
 * Makes look-ups wait for every relay if the database may be a restored backup, since any relay may then have the only
 * copy of an answer. An ordinary restart has forgotten nothing, and does not wait.
 */
export class RestoreWait {
  readonly #deps: RestoreWaitDeps;
  readonly #startedAt: number;
  /** Each relay's wait, by its URL. It is empty after an ordinary restart. */
  #waits = new Map<string, number>();
  /** The monotonic time from which the waits count. They do not run while the pool itself may be cut off. */
  #connectedAt: number | undefined;
  #lookUps = 0;
  readonly #logged = new Set<string>();

  constructor(deps: RestoreWaitDeps) {
    this.#deps = deps;
    this.#startedAt = deps.clock.now();
  }

  /**
   * Finds out whether the database may be restored. If so, it takes the open jobs out of their queues, and returns the
   * `seq` up to which they are to be held. Call it before anything else writes a cursor.
   */
  async start(instance: string, rolledBack: boolean): Promise<number | undefined> {
    const { waits, heldUpTo } = await this.#deps.store.write(async (tx) => {
      const { lastAnswer, waits } = await this.#readRelays(tx);
      const known = await tx.restores.find();
      if (known?.instance === instance && known.heldUpTo !== undefined) return { waits, heldUpTo: known.heldUpTo };
      const isNew = !known && (await tx.cursors.isEmpty());
      const isCurrent = known?.instance === instance && tx.now - Math.max(known.time, lastAnswer) <= STALE_AFTER;
      const heldUpTo = isNew || (isCurrent && !rolledBack) ? undefined : await tx.queues.clear();
      await tx.restores.save({ instance, time: tx.now, heldUpTo });
      return { waits, heldUpTo };
    });
    if (heldUpTo !== undefined) this.#waits = waits;
    return heldUpTo;
  }

  /** Whether the database may have been restored just before this start. */
  get restored(): boolean {
    return this.#waits.size > 0;
  }

  /** Resolves once no look-up is waiting any more, but not before the first ones have had time to begin. */
  async ended(): Promise<void> {
    const { clock, signal } = this.#deps;
    while ((this.#elapsed() < SHORT_WAIT || this.#lookUps > 0) && !signal.aborted) await sleep(clock, SECOND, signal);
  }

  /** Returns how many more milliseconds a look-up is to wait for this relay. */
  timeLeft(url: string): number {
    return Math.max(0, (this.#waits.get(url) ?? 0) - this.#elapsed());
  }

  /** Whether this relay had long been dead when the backup was made. */
  wasDead(url: string): boolean {
    return this.#waits.get(url) === SHORT_WAIT;
  }

  /** Whether a request that a relay sends as a new one may have been answered before the restore. */
  mayBeAnswered({ created_at }: NostrEvent): boolean {
    return this.restored && created_at <= toSeconds(this.#startedAt) && this.#elapsed() < WAIT;
  }

  /** Waits for a look-up on one relay for as long as that has time left. Returns whether the look-up has ended. */
  async waitFor(relay: string, lookUp: Promise<unknown>): Promise<boolean> {
    const { clock, log, signal } = this.#deps;
    const ended = lookUp.then(() => true);
    this.#lookUps++;
    try {
      while (this.timeLeft(relay) > 0 && !signal.aborted) {
        if (await waitAtMost(clock, Math.min(LOG_AFTER, this.timeLeft(relay)), ended, signal)) return true;
        if (this.#logged.has(relay) || signal.aborted) continue;
        this.#logged.add(relay);
        log.warn(
          { relay, seconds: Math.round(this.timeLeft(relay) / SECOND) },
          "The database may be a restored backup, so older jobs wait for a relay that may have their answers.",
        );
      }
      return false;
    } finally {
      this.#lookUps--;
    }
  }

  #elapsed(): number {
    const { relays, clock } = this.#deps;
    if (relays.connected) this.#connectedAt ??= clock.monotonic();
    return this.#connectedAt === undefined ? 0 : clock.monotonic() - this.#connectedAt;
  }

  /** Returns when any relay last answered, and how long each would be waited for. */
  async #readRelays({ cursors }: Transaction): Promise<{ lastAnswer: number; waits: Map<string, number> }> {
    const byRelay = new Map<string, Map<number, number>>();
    for (const url of this.#deps.relays.urls) byRelay.set(url, await cursors.forRelay(url));
    const lastAnswer = Math.max(0, ...[...byRelay.values()].map((times) => times.get(LAST_ANSWER) ?? 0));
    // A relay with no cursor at all was added after the backup.
    const wasDead = (times: Map<number, number>): boolean =>
      times.size > 0 && lastAnswer - (times.get(LAST_ANSWER) ?? 0) > DEAD_AFTER;
    return {
      lastAnswer,
      waits: new Map([...byRelay].map(([url, times]) => [url, wasDead(times) ? SHORT_WAIT : WAIT])),
    };
  }
}
