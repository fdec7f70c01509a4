import { randomBytes } from "node:crypto";
import { type Clock, minuteOf, SECOND } from "../../base/clock.js";
import { messageOf, SetupError } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { RecentSet } from "../../base/recent-set.js";
import type { NostrEvent } from "../../nostr/event.js";
import type { ActionRequestEvent } from "../core/action.js";
import type { BackgroundTasks } from "../core/background-tasks.js";
import type { CauseTracker, InHandler } from "../core/cause-tracker.js";
import { type AgentSettings, isTrusted } from "../core/options.js";
import { roomKindOf, roomOf } from "../core/room.js";
import type { SignalEvent } from "../core/signal.js";
import type { ProfileNames } from "../nostr/profile-names.js";
import type { Rooms } from "../nostr/rooms.js";
import type { LogEntry } from "../store/action-log.js";
import { AGENT_RETENTION, type AgentStore } from "../store/agent-store.js";
import type { QueuedSignal } from "../store/signal-queue.js";
import type { ActionExecutor } from "./action-executor.js";
import type { ActionPolicy } from "./action-policy.js";
import type { Delegation } from "./delegation.js";
import type { LateOutcomes } from "./late-outcomes.js";

/** A delegated request waits in the queue as a signal of this type. */
export const ACTION_REQUEST = "action_request";
/** The outcome of an action that no caller awaits waits in the queue as a signal of this type. */
const ACTION_OUTCOME = "action_outcome";
/** In seconds. */
const DEFAULT_COOLDOWN = 120;
/** How often a signal is tried across restarts. The signal itself may be what crashes the process. */
const MAX_TRIES = 3;

/** What handles an agent's signals: an `ActingAgent` or an `AutonomousAgent`. */
export interface SignalConsumer {
  /** Whether it would do anything about this signal. One that is not wanted counts against no limit. */
  wants(signal: SignalEvent): boolean;
  onSignal(signal: SignalEvent, inHandler: InHandler): unknown;
  /**
   * Whether every effect of `onSignal` is a logged action. If so, a signal can be tried again after a crash, provided
   * that no action had begun for it.
   */
  repeatable: boolean;
  onAction?(request: ActionRequestEvent, inHandler: InHandler): unknown;
  /** Has the model go on, after a late outcome has been added to the current room's history. */
  onOutcome?(): Promise<unknown>;
  /** In seconds. */
  responseCooldown?: number;
}

export interface SignalLoopDeps {
  settings: Pick<AgentSettings, "owner" | "allowed">;
  store: Pick<AgentStore, "queue" | "history" | "log" | "values">;
  policy: Pick<ActionPolicy, "countSignal">;
  executor: Pick<ActionExecutor, "runApproved">;
  delegation: Pick<Delegation, "handle">;
  outcomes: LateOutcomes;
  names: ProfileNames;
  rooms: Pick<Rooms, "toPersonUnrecorded">;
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
  readonly #warned = new RecentSet(16);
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

  /** Queues an action's outcome behind the messages of the room that asked. A job's room has ended with its run. */
  async queueOutcome({ id, cause: { room } }: LogEntry): Promise<void> {
    const { store, clock } = this.#deps;
    if (roomKindOf(room) === "job") return;
    const signal = { signalType: ACTION_OUTCOME, room, actionId: id };
    await store.queue.add(`${ACTION_OUTCOME} ${id}`, signal, clock.now() + AGENT_RETENTION);
    this.wake();
  }

  /** Logs why signals are being dropped, once a minute at most for each reason. */
  warnDropped(reason: string): void {
    const { log, clock } = this.#deps;
    const warning = `${reason} ${minuteOf(clock.now())}`;
    if (!this.#warned.has(warning)) log.warn(`Signals are being dropped: ${reason}.`);
    this.#warned.add(warning);
  }

  async #drain(room: string): Promise<void> {
    const { store } = this.#deps;
    try {
      for (let consumer = this.#consumer; consumer; consumer = this.#consumer) {
        this.#draining.set(room, false);
        const queued = await store.queue.take(room);
        if (!queued && !this.#draining.get(room)) break;
        if (!queued) continue;
        await this.#handle(queued, consumer).catch((error: unknown) => this.#reportFailure(queued, consumer, error));
        await store.queue.finish(queued);
      }
    } finally {
      this.#draining.delete(room);
    }
  }

  /** Logs a signal that was not handled. If the library owed a trusted sender the answer, it tells them so. */
  async #reportFailure({ signal }: QueuedSignal, { repeatable }: SignalConsumer, error: unknown): Promise<void> {
    const { store, settings, rooms, closing, clock, log } = this.#deps;
    const { signalType: type, senderAddress: requester, room } = signal;
    const reason = messageOf(error);
    log.error(`The signal ${type} was not handled: ${reason}`);
    if (closing.aborted || !repeatable) return;
    const trusted = isTrusted(requester, settings);
    const [id, cause] = [randomBytes(6).toString("hex"), { trusted, requester, room }];
    await store.log.save({ id, type, args: {}, cause, at: clock.now(), status: "failed", reason });
    if (!trusted || !requester) return;
    await rooms
      .toPersonUnrecorded(requester, `I could not answer your message. ${reason}`)
      .catch((failure) => log.warn(`Its sender was not told: ${messageOf(failure)}`));
  }

  /** Before the program's own handler is called, the signal is marked finished, so that a crash cannot repeat it. */
  async #handle(queued: QueuedSignal, consumer: SignalConsumer): Promise<void> {
    const { store, settings, causes, delegation, outcomes, names, log } = this.#deps;
    const { key, signal, tries } = queued;
    const { signalType, senderAddress: requester, postCid: id = key, messagePreview: text } = signal;
    if (tries > MAX_TRIES) throw new Error(`the process has ended ${MAX_TRIES} times while handling it.`);
    if (signalType === ACTION_OUTCOME) {
      const [entry] = await store.log.list({ id: String(signal.actionId) });
      // After a crash the model is not asked again, since it may have acted already.
      return entry && outcomes.deliver(entry, tries > 1 ? undefined : consumer.onOutcome);
    }
    const begun = tries > 1 && (await store.log.lastCausedBy(id));
    if (begun) {
      log.error(`The signal ${signalType} was not handled: it was cut short after an action had begun.`);
      return this.#queueIfPaid(begun);
    }
    if (signalType === ACTION_REQUEST) {
      // The request may have been stored before a restart that removed its key from `allowed`.
      if (!isTrusted(requester, settings)) return;
      const { onAction } = consumer;
      if (onAction) await store.queue.finish(queued);
      const event = signal.event as NostrEvent;
      await causes.during({ trusted: true, requester, id }, (inHandler) =>
        delegation.handle(event, onAction && ((request) => onAction(request, inHandler))),
      );
      return;
    }
    const admitted = consumer.wants(signal) && (await this.#admits(signal, consumer));
    // A dropped message is still recorded in a channel. Elsewhere it is not, since strangers can open any number of rooms.
    if (signal.room && (admitted || signal.channelId)) {
      const named = admitted && consumer.repeatable && requester && requester !== settings.owner;
      const senderName = named ? await names.of(requester) : undefined;
      await store.history.add(signal.room, { type: "chat", args: { text }, sender: requester, senderName }, key);
    }
    if (!admitted) return;
    if (!consumer.repeatable) await store.queue.finish(queued);
    // A signal outside any conversation gets its own room, which keeps its text out of every other prompt.
    const room = signal.room ?? `signal:${id}`;
    const trusted = requester !== undefined && isTrusted(requester, settings) && room === roomOf.person(requester);
    try {
      await causes.during({ trusted, requester, room, id }, (inHandler) => consumer.onSignal(signal, inHandler));
    } catch (error) {
      if (consumer.repeatable) await this.#queueIfPaid(await store.log.lastCausedBy(id));
      throw error;
    }
  }

  /** Takes the last action of a signal that was cut short. If it bought a result, no model has passed that on. */
  async #queueIfPaid(last: LogEntry | undefined): Promise<void> {
    if (last?.msats && last.status === "done" && !last.cause.answers) await this.queueOutcome(last);
  }

  /** Whether a signal is outside its channel's cooldown and within the policy's limits. */
  async #admits(signal: SignalEvent, { responseCooldown = DEFAULT_COOLDOWN }: SignalConsumer): Promise<boolean> {
    const { store, policy, settings, clock } = this.#deps;
    const summoned = signal.signalType === "channel_mention" && isTrusted(signal.senderAddress, settings);
    const spokeAt = signal.channelId && !summoned && (await store.values.get<number>(`spoke:${signal.room}`));
    if (spokeAt && clock.now() < spokeAt + responseCooldown * SECOND) return false;
    const exceeded = await policy.countSignal(signal);
    if (exceeded) this.warnDropped(`${exceeded} is reached`);
    return !exceeded;
  }
}
