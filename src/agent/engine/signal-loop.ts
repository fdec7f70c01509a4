import { LRUCache } from "lru-cache";
import { minuteOf, SECOND, sleep } from "../../base/clock.js";
import { messageOf, SetupError } from "../../base/errors.js";
import { TIMING } from "../../base/limits.js";
import type { NostrEvent } from "../../nostr/event.js";
import type { AgentRuntime } from "../agent-runtime.js";
import type { SignalEvent } from "../core/signal.js";
import { roomOf } from "../nostr/rooms.js";
import type { QueuedSignal } from "../store/signal-queue.js";
import type { ActionHandler } from "./delegation.js";

/** A delegated request waits in the queue as a signal of this type. */
export const ACTION_REQUEST = "action_request";
const DEFAULT_COOLDOWN = 120;
/** A signal may itself be what ends the process. */
const MAX_TRIES = 3;

/** A front end: what gives an agent's signals their answers. */
export interface SignalConsumer {
  /** A signal that is not wanted counts against no limit. */
  wants(signal: SignalEvent): boolean;
  onSignal(signal: SignalEvent): unknown;
  /** All that `onSignal` does is in the log, so a signal that a crash cut short before any action can be tried again. */
  repeatable: boolean;
  onAction?: ActionHandler;
  /** In seconds. */
  responseCooldown?: number;
}

/** Hands stored signals to the responder: one at a time within a room, and the rooms side by side. */
export class SignalLoop {
  readonly #runtime: AgentRuntime;
  readonly #tasks = new Set<Promise<void>>();
  /** The rooms that are being worked through, and whether more has come for them meanwhile. */
  readonly #busy = new Map<string, boolean>();
  readonly #warned = new LRUCache<string, true>({ max: 16 });
  #responder: SignalConsumer | undefined;

  constructor(runtime: AgentRuntime) {
    this.#runtime = runtime;
  }

  start(responder: SignalConsumer): void {
    const { responseCooldown = DEFAULT_COOLDOWN } = responder;
    if (!(responseCooldown >= 0))
      throw new SetupError(`responseCooldown must be 0 or more seconds, not ${responseCooldown}.`);
    if (this.#responder && this.#responder !== responder) {
      throw new SetupError("Another agent is running on this runtime. Stop it, or give this one a runtime of its own.");
    }
    if (this.#runtime.closing.aborted) throw new SetupError("Call `await runtime.connect()` first.");
    this.#responder = responder;
    this.#runtime.policy.expose();
    this.spawn(() => this.#runtime.performer.resume());
    this.wake();
  }

  stop(responder: SignalConsumer): void {
    if (this.#responder === responder) this.#responder = undefined;
  }

  wake(): void {
    if (!this.#responder) return;
    this.spawn(async () => {
      for (const room of await this.#runtime.store.queue.rooms()) {
        if (this.#busy.has(room)) this.#busy.set(room, true);
        else this.spawn(() => this.#drain(room));
      }
    });
  }

  /** Runs work beside the rest. Its failure is logged and stops nothing else, and closing waits for it. */
  spawn(work: () => Promise<unknown>): void {
    const task = work()
      .then(
        () => {},
        (error: unknown) => this.#runtime.log.error({ err: error }, `The agent's work failed: ${messageOf(error)}`),
      )
      .finally(() => this.#tasks.delete(task));
    this.#tasks.add(task);
  }

  /** Takes no more signals, and gives the work that is under way the grace time to end. */
  async close(): Promise<void> {
    this.#responder = undefined;
    const idle = new AbortController();
    const settle = async (): Promise<void> => {
      while (this.#tasks.size > 0) await Promise.all(this.#tasks);
      idle.abort();
    };
    await Promise.race([settle(), sleep(this.#runtime.clock, TIMING.grace, idle.signal)]);
  }

  /** Says why signals are not handled, once a minute at most. */
  warnDropped(reason: string): void {
    const { log, clock } = this.#runtime;
    const warning = `${reason} ${minuteOf(clock.now())}`;
    if (!this.#warned.has(warning)) log.warn(`Signals are being passed over: ${reason}.`);
    this.#warned.set(warning, true);
  }

  async #drain(room: string): Promise<void> {
    const { store, log } = this.#runtime;
    try {
      for (let responder = this.#responder; responder; responder = this.#responder) {
        this.#busy.set(room, false);
        const taken = await store.queue.take(room);
        if (!taken && !this.#busy.get(room)) break;
        if (!taken) continue;
        await this.#handle(taken, responder).catch((error: unknown) =>
          log.error(`The signal ${taken.signal.signalType} was not handled: ${messageOf(error)}`),
        );
        await store.queue.finish(taken);
      }
    } finally {
      this.#busy.delete(room);
    }
  }

  async #handle(taken: QueuedSignal, responder: SignalConsumer): Promise<void> {
    const { store, policy, delegation } = this.#runtime;
    const { key, signal, tries } = taken;
    const { signalType, senderAddress: requester, postCid: id = key, messagePreview: text } = signal;
    if (tries > MAX_TRIES) throw new Error(`the process has ended ${MAX_TRIES} times while handling it.`);
    if (tries > 1 && (await store.log.hasCause(id))) throw new Error("it was cut short after an action had begun.");
    if (signalType === ACTION_REQUEST) {
      // The request may have waited through a restart that took the key off the list.
      if (!policy.trusts(requester)) return;
      if (responder.onAction) await store.queue.finish(taken);
      const event = signal.event as NostrEvent;
      await policy.during({ trusted: true, requester, id }, () => delegation.handle(event, responder.onAction));
      return;
    }
    const admitted = responder.wants(signal) && (await this.#admits(signal, responder));
    // Channels are few, but strangers can open other rooms without end.
    if (signal.room && (admitted || signal.channelId)) {
      await store.history.add(signal.room, { type: "chat", args: { text }, sender: requester }, key);
    }
    if (!admitted) return;
    if (!responder.repeatable) await store.queue.finish(taken);
    // A signal outside any conversation gets a room to itself, which keeps its text out of every other prompt.
    const room = signal.room ?? `signal:${id}`;
    const trusted = requester !== undefined && policy.trusts(requester) && room === roomOf.person(requester);
    await policy.during({ trusted, requester, room, id }, () => responder.onSignal(signal));
  }

  async #admits(signal: SignalEvent, { responseCooldown = DEFAULT_COOLDOWN }: SignalConsumer): Promise<boolean> {
    const { store, policy, clock } = this.#runtime;
    const spoke = signal.channelId && (await store.values.get<number>(`spoke:${signal.room}`));
    if (spoke && clock.now() < spoke + responseCooldown * SECOND) return false;
    const limit = await policy.limitOn(signal);
    if (limit) this.warnDropped(`${limit} is reached`);
    return !limit;
  }
}
