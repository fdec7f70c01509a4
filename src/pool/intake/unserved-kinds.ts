import { inBatches } from "../../base/batches.js";
import { type Clock, MINUTE, repeat, SECOND, toSeconds } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { REQUEST_KINDS } from "../../nip90/kinds.js";
import type { RelayLink } from "../../relay-client/relay-link.js";
import { inBackground } from "../../store/in-background.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";
import type { CustomerClock } from "./customer-clock.js";
import type { EventIntake } from "./event-intake.js";

const INTERVAL = 30 * SECOND;
/** Each query starts this long before the last one that was answered, to allow for customers with slow clocks. */
const OVERLAP = 5 * MINUTE;
/** Few enough that one query for our earlier answers can name them all. */
const BATCH_SIZE = 32;

export interface UnservedKindsDeps {
  intake: EventIntake;
  customerClock: CustomerClock;
  registry: RunnerRegistry;
  pubkey: string;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

/**
 * Reads the requests that name us in a kind that no runner takes, so that their customers get an error. It polls,
 * because a relay may allow as few as ten subscriptions, and these requests are rare and not urgent.
 */
export function pollUnservedKinds(link: RelayLink, deps: UnservedKindsDeps): void {
  const { intake, customerClock, registry, pubkey, clock, log, signal } = deps;
  let readAt = Number.NEGATIVE_INFINITY;

  async function poll(): Promise<void> {
    const served = new Set(registry.kinds());
    const kinds = REQUEST_KINDS.filter((kind) => !served.has(kind));
    if (kinds.length === 0 || !link.connected) return;
    const startedAt = clock.monotonic();
    const since = toSeconds(
      clock.now() - customerClock.lead - Math.min(startedAt - readAt, TIMING.requestTtl) - OVERLAP,
    );
    const filter = { kinds, "#p": [pubkey, ...registry.services.keys()], since };
    // A relay's failures are logged by the subscription to the other kinds.
    const events = await link.query(filter, signal).catch(() => undefined);
    if (!events) return;
    const received = events.map((event) => ({ event, backlog: true, relay: link.url }));
    for (const batch of inBatches(received, BATCH_SIZE)) await intake.ingest(batch);
    readAt = startedAt;
  }

  void repeat(clock, INTERVAL, signal, () => inBackground(poll(), log));
}
