import { hash } from "node:crypto";
import { type Clock, DAY, MINUTE, SECOND, sleep, toSeconds } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { RecentSet } from "../../base/recent-set.js";
import { DELETION, GENERIC_REQUEST } from "../../nip90/kinds.js";
import { type Filter, type HashedEvent, type NostrEvent, tagValues } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import { verifyEvent } from "../../nostr/schnorr.js";
import { NoRelayError, type RelaySet } from "../../relay-client/relay-set.js";
import type { BackgroundTasks } from "../core/background-tasks.js";
import { CHAT, COMMENT, DIRECT_MESSAGE, FOLLOWS, NOTE, WRAP } from "../core/kinds.js";
import { type AgentSettings, type Channel, isTrusted } from "../core/options.js";
import { roomKindOf } from "../core/room.js";
import type { SignalEvent } from "../core/signal.js";
import { NETWORK_TIMEOUT } from "../nostr/agent-network.js";
import { MAX_BACKDATING, unwrap } from "../nostr/nip17.js";
import { AGENT_RETENTION } from "../store/agent-store.js";
import type { KeyValueStore } from "../store/key-value-store.js";
import type { SignalQueue } from "../store/signal-queue.js";
import type { ActionExecutor } from "./action-executor.js";
import { parseApprovalReply } from "./approval.js";
import type { Delegation } from "./delegation.js";
import { ACTION_REQUEST, type SignalLoop } from "./signal-loop.js";
import {
  fieldsOfEvent,
  type SignalContext,
  type SignalFields,
  type SignalGroup,
  type SignalRule,
} from "./signal-rule.js";
import { toSubscriptions } from "./subscriptions.js";

/** How far back the agent reads at its first start, and how far before its cursor when it resumes. */
const LOOK_BACK = 5 * MINUTE;
/** How many signals may wait in one kind of room before strangers' signals are dropped. */
const MAX_WAITING = 1000;

export interface SignalIntakeDeps {
  groups: readonly SignalGroup[];
  /** Is passed to the groups' rules. */
  context: SignalContext;
  settings: Pick<AgentSettings, "relays" | "owner" | "allowed">;
  identity: Identity;
  relays: RelaySet;
  queue: SignalQueue;
  values: KeyValueStore;
  loop: Pick<SignalLoop, "wake" | "warnDropped">;
  executor: Pick<ActionExecutor, "applyReply">;
  delegation: Pick<Delegation, "cancel">;
  tasks: BackgroundTasks;
  closing: AbortSignal;
  clock: Clock;
  log: Logger;
}

/** Subscribes to the agent's relays and runs the scans. It stores each signal that they raise, once, for `SignalLoop`. */
export class SignalIntake {
  readonly #deps: SignalIntakeDeps;
  readonly #rules: readonly SignalRule[];
  /** Events older than this are from before the agent's first start, and raise no signal. */
  #firstStart = 0;
  /** Gift wraps are backdated, so the last two days of them are read repeatedly. This saves decrypting them again. */
  readonly #seenWraps = new RecentSet(10_000);

  constructor(deps: SignalIntakeDeps) {
    this.#deps = deps;
    this.#rules = deps.groups.flatMap(({ rules }) => rules);
  }

  /**
   * Subscribes. It resolves once the events that the agent missed are stored, so that they are handled in order, or
   * when a relay has taken too long.
   */
  async start(): Promise<void> {
    const { groups, context, values, settings, identity, clock } = this.#deps;
    this.#firstStart = (await values.get<number>("born")) ?? clock.now() - LOOK_BACK;
    await values.set("born", this.#firstStart);
    const trusted = [settings.owner ?? [], settings.allowed].flat();
    const filters = [
      ...groups.flatMap((group) => group.filters(context)),
      { kinds: [GENERIC_REQUEST], "#p": [identity.pubkey] },
      ...(trusted.length > 0 ? [{ kinds: [DELETION], authors: trusted }] : []),
    ];
    const channels = await context.rooms.channels();
    const idsAt = (url: string): string[] => channels.filter(({ relay }) => relay === url).map(({ id }) => id);
    await Promise.all([
      ...settings.relays.flatMap((url) => toSubscriptions(filters).map((some) => this.#subscribe(url, some))),
      ...[...new Set(channels.map(({ relay }) => relay))].map((url) => this.#subscribeToGroups(url, idsAt(url))),
    ]);
  }

  /** Subscribes to a group's messages, on that group's relay. */
  listenTo({ id, relay }: Channel): Promise<void> {
    return this.#subscribeToGroups(relay, [id]);
  }

  /** Runs each rule's scan. One that fails does not stop the others. */
  async scan(): Promise<void> {
    const { context, queue, loop, log } = this.#deps;
    for (const { type, scan } of this.#rules) {
      try {
        for (const fields of (await scan?.(context)) ?? []) {
          await queue.add(`${type} ${fields.subject}`, signalOf(type, fields, true));
        }
      } catch (error) {
        log.warn(`The scan for ${type} failed: ${messageOf(error)}`);
      }
    }
    loop.wake();
  }

  #subscribeToGroups(url: string, ids: string[]): Promise<void> {
    return this.#subscribe(url, [{ kinds: [CHAT, NOTE, COMMENT], "#h": ids }]);
  }

  async #subscribe(url: string, filters: Filter[]): Promise<void> {
    const { values, relays, loop, tasks, clock, closing } = this.#deps;
    const key = `cursor:${hash("sha256", JSON.stringify([url, ...filters]))}`;
    const kinds = filters.flatMap((filter) => filter.kinds ?? []);
    const overlap = LOOK_BACK + (kinds.includes(WRAP) ? MAX_BACKDATING : 0);
    let cursor = await values.get<number>(key);
    // All follow lists are read, however old. Otherwise an old follower's next list would look like a new follow.
    const earliest = kinds.includes(FOLLOWS) ? 0 : Math.max(this.#firstStart, clock.now() - AGENT_RETENTION) - overlap;
    const caughtUp = new AbortController();
    relays.link(url).follow(filters, {
      overlap: kinds.includes(WRAP) ? overlap : undefined,
      since: () => toSeconds(cursor === undefined ? earliest : Math.max(earliest, cursor - overlap)),
      event: async (event, backlog) => {
        if (closing.aborted || this.#seenWraps.has(event.id) || !verifyEvent(event)) return;
        const received = this.#receive(event, url);
        // Makes shutting down wait for it. A failure is thrown below, and the relay link reports it.
        tasks.spawn(() => received.catch(() => {}));
        if ((await received) && !backlog) loop.wake();
        if (event.kind === WRAP) this.#seenWraps.add(event.id);
      },
      caughtUp: (time) => {
        if (closing.aborted) return;
        cursor = time;
        tasks.spawn(() => values.set(key, time, AGENT_RETENTION));
        loop.wake();
        caughtUp.abort();
      },
    });
    await sleep(clock, NETWORK_TIMEOUT, caughtUp.signal);
  }

  /** Handles one verified event. Returns whether it added something to the queue. */
  async #receive(outer: NostrEvent, relay: string): Promise<boolean> {
    const { queue, identity, clock, executor, settings, loop, tasks, delegation } = this.#deps;
    // A direct message counts only inside a gift wrap, which proves that it was written to the agent.
    if (outer.kind === DIRECT_MESSAGE) return false;
    const event = outer.kind === WRAP ? unwrap(outer, identity) : outer;
    if (!event || event.pubkey === identity.pubkey || (await queue.has(event.id))) return false;
    const date = event.created_at * SECOND;
    const isOld = date < Math.max(this.#firstStart - SECOND, clock.now() - AGENT_RETENTION);
    if ((isOld && event.kind !== FOLLOWS) || date > clock.now() + DAY) return false;
    const expiresAt = date + AGENT_RETENTION + DAY;
    const reply = event.kind === DIRECT_MESSAGE && event.pubkey === settings.owner && parseApprovalReply(event.content);
    if (reply) {
      if (await queue.add(event.id, undefined, expiresAt)) tasks.spawn(() => executor.applyReply(reply));
      return false;
    }
    const trusted = isTrusted(event.pubkey, settings);
    if (outer.kind === DELETION && trusted) await delegation.cancel(outer);
    const signal = await this.#toSignal(event, relay);
    if (!signal) return false;
    if (!isOld && !trusted && (await queue.count(roomKindOf(signal.room))) >= MAX_WAITING) {
      loop.warnDropped(`${MAX_WAITING} are waiting`);
      return false;
    }
    if (signal.subject === undefined) return queue.add(event.id, signal, expiresAt);
    // An old follow list only marks its author as seen.
    return queue.add(`${signal.signalType} ${signal.subject}`, isOld ? undefined : signal);
  }

  async #toSignal(event: HashedEvent, relay: string): Promise<SignalEvent | undefined> {
    const { context, settings, identity, log } = this.#deps;
    const isRequest = event.kind === GENERIC_REQUEST && tagValues(event.tags, "p").includes(identity.pubkey);
    if (isRequest && isTrusted(event.pubkey, settings)) {
      // Delegated requests have a room of their own, so that they never wait behind a stranger's signal.
      return signalOf(ACTION_REQUEST, { ...fieldsOfEvent(event), room: ACTION_REQUEST }, false);
    }
    try {
      for (const { type, kinds, read } of this.#rules) {
        const fields = kinds?.includes(event.kind) && (await read?.(event, context, relay));
        if (fields) return signalOf(type, { ...fieldsOfEvent(event), ...fields }, false);
      }
    } catch (error) {
      // Throwing makes the relay link deliver the event again. That helps when the relays are down, but after any other
      // error it would only block the events that follow.
      if (error instanceof NoRelayError) throw error;
      log.warn(`The event ${event.id} cannot be read: ${messageOf(error)}`);
    }
    return undefined;
  }
}

function signalOf(signalType: string, fields: SignalFields, fromScan: boolean): SignalEvent {
  return { ...fields, signalType, senderId: fields.senderAddress, reactive: !fromScan, fromScan };
}
