import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { DAY, MINUTE, SECOND, sleep, toSeconds } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { DELETION, GENERIC_REQUEST } from "../../nip90/kinds.js";
import { type Filter, type HashedEvent, type NostrEvent, tagValues } from "../../nostr/event.js";
import { verifyEvent } from "../../nostr/schnorr.js";
import type { AgentRuntime } from "../agent-runtime.js";
import { CHAT, COMMENT, DIRECT_MESSAGE, FOLLOWS, NOTE, WRAP } from "../core/kinds.js";
import type { Channel } from "../core/options.js";
import { fieldsOfEvent, type SignalEvent, type SignalFields } from "../core/signal.js";
import { NETWORK_TIMEOUT, UnreachableError } from "../nostr/agent-network.js";
import { MAX_BACKDATING, unwrap } from "../nostr/nip17.js";
import { roomKindOf } from "../nostr/rooms.js";
import { SIGNAL_GROUPS, SIGNAL_RULES } from "../signals/index.js";
import { AGENT_RETENTION } from "../store/agent-store.js";
import { ACTION_REQUEST } from "./signal-loop.js";

/** The look-back at the first start, and the overlap on resuming. */
const LOOK_BACK = 5 * MINUTE;
/** How many signals may wait in one kind of room before strangers' are dropped. */
const MAX_WAITING = 1000;

/** Turns events and scans into stored signals, each once. */
export class SignalIntake {
  readonly #runtime: AgentRuntime;
  /** What was written before this time is from before the agent's first start. */
  #firstStart = 0;
  /** Two days of wraps are read again and again, and opening one is dear. */
  readonly #seenWraps = new LRUCache<string, true>({ max: 10_000 });

  constructor(runtime: AgentRuntime) {
    this.#runtime = runtime;
  }

  /** Resolves once what came meanwhile is stored, so that it is handled in order, or the relays have had time. */
  async start(): Promise<void> {
    const { store, settings, rooms, clock, pubkey } = this.#runtime;
    this.#firstStart = (await store.values.get<number>("born")) ?? clock.now() - LOOK_BACK;
    await store.values.set("born", this.#firstStart);
    const trusted = [settings.owner ?? [], settings.allowed].flat();
    const filters = [
      ...SIGNAL_GROUPS.flatMap((subject) => subject.filters(this.#runtime)),
      { kinds: [GENERIC_REQUEST], "#p": [pubkey] },
      ...(trusted.length > 0 ? [{ kinds: [DELETION], authors: trusted }] : []),
    ];
    await Promise.all([
      ...settings.relays.flatMap((url) => filters.map((filter) => this.#follow(url, filter))),
      ...(await rooms.channels()).map((channel) => this.listenTo(channel)),
    ]);
  }

  listenTo({ id, relay }: Channel): Promise<void> {
    return this.#follow(relay, { kinds: [CHAT, NOTE, COMMENT], "#h": [id] });
  }

  async scan(): Promise<void> {
    const { store, loop, log } = this.#runtime;
    for (const { type, scan } of SIGNAL_RULES) {
      try {
        for (const finding of (await scan?.(this.#runtime)) ?? []) {
          await store.queue.add(`${type} ${finding.subject}`, signalOf(type, finding, true));
        }
      } catch (error) {
        log.warn(`The scan for ${type} failed: ${messageOf(error)}`);
      }
    }
    loop.wake();
  }

  async #follow(url: string, filter: Filter): Promise<void> {
    const { store, network, loop, clock, closing } = this.#runtime;
    const key = `cursor:${hash("sha256", JSON.stringify([url, filter]))}`;
    const overlap = LOOK_BACK + (filter.kinds?.includes(WRAP) ? MAX_BACKDATING : 0);
    let cursor = await store.values.get<number>(key);
    // Those who followed before the first start must be known, or their next list would make them new.
    const first = filter.kinds?.includes(FOLLOWS)
      ? 0
      : Math.max(this.#firstStart, clock.now() - AGENT_RETENTION) - overlap;
    const ready = new AbortController();
    network.relays.link(url).follow(filter, {
      overlap: filter.kinds?.includes(WRAP) ? overlap : undefined,
      since: () => toSeconds(cursor === undefined ? first : Math.max(first, cursor - overlap)),
      event: async (event, backlog) => {
        if (closing.aborted || this.#seenWraps.has(event.id) || !verifyEvent(event)) return;
        const taken = this.#take(event, url);
        // Closing waits for it. Its failure is the link's to report.
        loop.spawn(() => taken.catch(() => {}));
        if ((await taken) && !backlog) loop.wake();
        if (event.kind === WRAP) this.#seenWraps.set(event.id, true);
      },
      caughtUp: (time) => {
        if (closing.aborted) return;
        cursor = time;
        loop.spawn(() => store.values.set(key, time, AGENT_RETENTION));
        loop.wake();
        ready.abort();
      },
    });
    await sleep(clock, NETWORK_TIMEOUT, ready.signal);
  }

  /** Whether it raised a signal. */
  async #take(outer: NostrEvent, relay: string): Promise<boolean> {
    const { store, identity, clock, performer, settings, loop, policy, delegation } = this.#runtime;
    // A direct message counts only from inside a wrap, which proves that it was written to the agent.
    if (outer.kind === DIRECT_MESSAGE) return false;
    const event = outer.kind === WRAP ? unwrap(outer, identity) : outer;
    if (!event || event.pubkey === identity.pubkey || (await store.queue.has(event.id))) return false;
    const date = event.created_at * SECOND;
    const isPast = date < Math.max(this.#firstStart - SECOND, clock.now() - AGENT_RETENTION);
    if ((isPast && event.kind !== FOLLOWS) || date > clock.now() + DAY) return false;
    const expiresAt = date + AGENT_RETENTION + DAY;
    if (event.kind === DIRECT_MESSAGE && event.pubkey === settings.owner && performer.isRuling(event.content)) {
      if (await store.queue.add(event.id, undefined, expiresAt)) loop.spawn(() => performer.rule(event.content));
      return false;
    }
    if (outer.kind === DELETION && policy.trusts(outer.pubkey)) await delegation.cancel(outer);
    const signal = await this.#read(event, relay);
    if (!signal) return false;
    if (!isPast && !policy.trusts(event.pubkey) && (await store.queue.count(roomKindOf(signal.room))) >= MAX_WAITING) {
      loop.warnDropped(`${MAX_WAITING} are waiting`);
      return false;
    }
    if (signal.subject === undefined) return store.queue.add(event.id, signal, expiresAt);
    return store.queue.add(`${signal.signalType} ${signal.subject}`, isPast ? undefined : signal);
  }

  async #read(event: HashedEvent, relay: string): Promise<SignalEvent | undefined> {
    const { policy, pubkey, log } = this.#runtime;
    if (event.kind === GENERIC_REQUEST && policy.trusts(event.pubkey) && tagValues(event.tags, "p").includes(pubkey)) {
      // In a room of their own, they wait behind no stranger's signal.
      return signalOf(ACTION_REQUEST, { ...fieldsOfEvent(event), room: ACTION_REQUEST }, false);
    }
    try {
      for (const { type, kinds, read } of SIGNAL_RULES) {
        const finding = kinds?.includes(event.kind) && (await read?.(event, this.#runtime, relay));
        if (finding) return signalOf(type, { ...fieldsOfEvent(event), ...finding }, false);
      }
    } catch (error) {
      // The link delivers the event again. For any other fault that would hold up all the events behind it.
      if (error instanceof UnreachableError) throw error;
      log.warn(`The event ${event.id} cannot be read: ${messageOf(error)}`);
    }
    return undefined;
  }
}

function signalOf(signalType: string, finding: SignalFields, fromScan: boolean): SignalEvent {
  return { ...finding, signalType, senderId: finding.senderAddress, reactive: !fromScan, fromScan };
}
