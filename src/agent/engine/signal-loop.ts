import { LRUCache } from "lru-cache";
import { type Clock, minuteOf, SECOND } from "../../base/clock.js";
import { messageOf, SetupError } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import type { NostrEvent } from "../../nostr/event.js";
import type { ActionHandler } from "../core/action.js";
import type { BackgroundTasks } from "../core/background-tasks.js";
import type { CauseTracker } from "../core/cause-tracker.js";
import { type AgentSettings, isTrusted } from "../core/options.js";
import { roomOf } from "../core/room.js";
import type { SignalEvent } from "../core/signal.js";
import type { AgentStore } from "../store/agent-store.js";
import type { QueuedSignal } from "../store/signal-queue.js";
import type { ActionExecutor } from "./action-executor.js";
import type { ActionPolicy } from "./action-policy.js";
import type { Delegation } from "./delegation.js";

/** A delegated request waits in the queue as a signal of this type. */
export const ACTION_REQUEST = "action_request";
/** In seconds. */
const DEFAULT_COOLDOWN = 120;
/** How often a signal is tried across restarts. The signal itself may be what crashes the process. */
const MAX_TRIES = 3;

/** What handles an agent's signals: an `ActingAgent` or an `AutonomousAgent`. */
export interface SignalConsumer {
  /** Whether it would do anything about this signal. One that is not wanted counts against no limit. */
  wants(signal: SignalEvent): boolean;
  onSignal(signal: SignalEvent): unknown;
  /**
   * Whether every effect of `onSignal` is a logged action. If so, a signal can be tried again after a crash, provided
   * that no action had begun for it.
   */
  repeatable: boolean;
  onAction?: ActionHandler;
  /** In seconds. */
  responseCooldown?: number;
}

export interface SignalLoopDeps {
  settings: Pick<AgentSettings, "owner" | "allowed">;
  store: Pick<AgentStore, "queue" | "history" | "log" | "values">;
  policy: Pick<ActionPolicy, "countSignal">;
  executor: Pick<ActionExecutor, "runApproved">;
  delegation: Pick<Delegation, "handle">;
  causes: CauseTracker;
  tasks: BackgroundTasks;
  closing: AbortSignal;
  clock: Clock;
  log: Logger;
}

/** Passes stored signals to the consumer. A room's signals are handled in order, and different rooms concurrently. */
export class SignalLoop {
  readonly #deps: SignalLoopDeps;
  /** The rooms that are being drained, each with whether more signals have arrived for it meanwhile. */
  readonly #draining = new Map<string, boolean>();
  readonly #warned = new LRUCache<string, true>({ max: 16 });
  #consumer: SignalConsumer | undefined;

  constructor(deps: SignalLoopDeps) {
    this.#deps = deps;
  }

  start(consumer: SignalConsumer): void {
    const { causes, tasks, executor, closing } = this.#deps;
    const { responseCooldown = DEFAULT_COOLDOWN } = consumer;
    if (!(responseCooldown >= 0))
      throw new SetupError(`responseCooldown must be 0 or more seconds, not ${responseCooldown}.`);
    if (this.#consumer && this.#consumer !== consumer) {
      throw new SetupError("Another agent is running on this runtime. Stop it, or give this one a runtime of its own.");
    }
    if (closing.aborted) throw new SetupError("Call `await runtime.connect()` first.");
    this.#consumer = consumer;
    causes.markExposed();
    tasks.spawn(() => executor.runApproved());
    this.wake();
  }

  /** Takes no more signals for this consumer or, without an argument, for any. Running handlers go on. */
  stop(consumer = this.#consumer): void {
    if (this.#consumer === consumer) this.#consumer = undefined;
  }

  /** Looks for waiting signals. */
  wake(): void {
    if (!this.#consumer) return;
    const { store, tasks } = this.#deps;
    tasks.spawn(async () => {
      for (const room of await store.queue.rooms()) {
        if (this.#draining.has(room)) this.#draining.set(room, true);
        else tasks.spawn(() => this.#drain(room));
      }
    });
  }

  /** Logs why signals are being dropped, once a minute at most for each reason. */
  warnDropped(reason: string): void {
    const { log, clock } = this.#deps;
    const warning = `${reason} ${minuteOf(clock.now())}`;
    if (!this.#warned.has(warning)) log.warn(`Signals are being dropped: ${reason}.`);
    this.#warned.set(warning, true);
  }

  async #drain(room: string): Promise<void> {
    const { store, log } = this.#deps;
    try {
      for (let consumer = this.#consumer; consumer; consumer = this.#consumer) {
        this.#draining.set(room, false);
        const queued = await store.queue.take(room);
        if (!queued && !this.#draining.get(room)) break;
        if (!queued) continue;
        await this.#handle(queued, consumer).catch((error: unknown) =>
          log.error(`The signal ${queued.signal.signalType} was not handled: ${messageOf(error)}`),
        );
        await store.queue.finish(queued);
      }
    } finally {
      this.#draining.delete(room);
    }
  }

  /** Before the program's own handler is called, the signal is marked finished, so that a crash cannot repeat it. */
  async #handle(queued: QueuedSignal, consumer: SignalConsumer): Promise<void> {
    const { store, settings, causes, delegation } = this.#deps;
    const { key, signal, tries } = queued;
    const { signalType, senderAddress: requester, postCid: id = key, messagePreview: text } = signal;
    if (tries > MAX_TRIES) throw new Error(`the process has ended ${MAX_TRIES} times while handling it.`);
    if (tries > 1 && (await store.log.hasCause(id))) throw new Error("it was cut short after an action had begun.");
    if (signalType === ACTION_REQUEST) {
      // The request may have been stored before a restart that removed its key from `allowed`.
      if (!isTrusted(requester, settings)) return;
      if (consumer.onAction) await store.queue.finish(queued);
      const event = signal.event as NostrEvent;
      await causes.during({ trusted: true, requester, id }, () => delegation.handle(event, consumer.onAction));
      return;
    }
    const admitted = consumer.wants(signal) && (await this.#admits(signal, consumer));
    // A dropped message is still recorded in a channel. Elsewhere it is not, since strangers can open any number of rooms.
    if (signal.room && (admitted || signal.channelId)) {
      await store.history.add(signal.room, { type: "chat", args: { text }, sender: requester }, key);
    }
    if (!admitted) return;
    if (!consumer.repeatable) await store.queue.finish(queued);
    // A signal outside any conversation gets its own room, which keeps its text out of every other prompt.
    const room = signal.room ?? `signal:${id}`;
    const trusted = requester !== undefined && isTrusted(requester, settings) && room === roomOf.person(requester);
    await causes.during({ trusted, requester, room, id }, () => consumer.onSignal(signal));
  }

  /** Whether a signal is outside its channel's cooldown and within the policy's limits. */
  async #admits(signal: SignalEvent, { responseCooldown = DEFAULT_COOLDOWN }: SignalConsumer): Promise<boolean> {
    const { store, policy, clock } = this.#deps;
    const spokeAt = signal.channelId && (await store.values.get<number>(`spoke:${signal.room}`));
    if (spokeAt && clock.now() < spokeAt + responseCooldown * SECOND) return false;
    const exceeded = await policy.countSignal(signal);
    if (exceeded) this.warnDropped(`${exceeded} is reached`);
    return !exceeded;
  }
}
