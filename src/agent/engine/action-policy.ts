import { AsyncLocalStorage } from "node:async_hooks";
import { DAY, HOUR, MINUTE } from "../../base/clock.js";
import { JobError } from "../../base/errors.js";
import type { AgentRuntime } from "../agent-runtime.js";
import type { Action, Cause } from "../core/action.js";
import type { SignalEvent } from "../core/signal.js";
import { roomKindOf } from "../nostr/rooms.js";

const UNKNOWN =
  "Its cause is not known. For the program's own work, use runtime.policy.because({ trusted: true }, work).";
/** No person writes so much without a pause, but two agents that trust each other do. */
const TRUSTED_TURNS = { limit: 200, ttl: 5 * MINUTE, renew: true };
/** How often strangers can have the owner asked. */
const QUESTIONS = { limit: 10, ttl: HOUR };

export type PolicyDecision = "allow" | "ask" | { refuse: string };

/** What an agent may do, whatever its model or its handlers have been talked into. Its counts outlive a restart. */
export class ActionPolicy {
  readonly #runtime: AgentRuntime;
  readonly #causes = new AsyncLocalStorage<Cause>();
  #exposed = false;

  constructor(runtime: AgentRuntime) {
    this.#runtime = runtime;
  }

  /** Outside any signal or job it is the program that acts, or a handler whose cause a queue has lost. */
  get cause(): Cause {
    return this.#causes.getStore() ?? { trusted: true, doubt: this.#exposed ? UNKNOWN : undefined };
  }

  /** From now on, what strangers write reaches the program's handlers. */
  expose(): void {
    this.#exposed = true;
  }

  because<Result>(cause: Cause, work: () => Result): Result {
    return this.#causes.run(cause, work);
  }

  /** A queue starts its next task under the cause of the last, so what outlasts the work may be anyone's. */
  async during(given: Cause, work: () => unknown): Promise<unknown> {
    const cause = { ...given };
    try {
      return await this.because(cause, work);
    } finally {
      cause.doubt = UNKNOWN;
    }
  }

  trusts(pubkey: string | undefined): boolean {
    const { owner, allowed } = this.#runtime.settings;
    return pubkey !== undefined && (pubkey === owner || allowed.includes(pubkey));
  }

  /** Counts a signal. Gives the limit that it is past, if there is one. */
  async limitOn({ senderAddress, room }: SignalEvent): Promise<string | undefined> {
    const { settings, store } = this.#runtime;
    const { turnsPerConversation, signalsPerHour } = settings.policy;
    // Each place has counts of its own, so that a busy channel silences no direct message.
    const place = roomKindOf(room);
    const speaker = `turns:${place}:${senderAddress}`;
    if (this.trusts(senderAddress)) {
      return !room || (await store.values.count(speaker, TRUSTED_TURNS)) ? undefined : "a trusted key's limit of turns";
    }
    // The count outlasts the conversation however slow that is, so two agents come to an end.
    const turns = { limit: turnsPerConversation, ttl: HOUR, renew: true };
    if (room && !(await store.values.count(speaker, turns))) return "policy.turnsPerConversation";
    // Keys are free, so only a limit on all strangers together protects a bill.
    const all = { limit: signalsPerHour, ttl: HOUR };
    return (await store.values.count(`signals:${place}`, all)) ? undefined : "policy.signalsPerHour";
  }

  async countModelCall(): Promise<void> {
    const { settings, store } = this.#runtime;
    const limit = settings.policy.modelCallsPerDay;
    if (await store.values.count(`model:${this.cause.trusted}`, { limit, ttl: DAY })) return;
    throw new JobError(`The agent has made its ${limit} model calls for the day (policy.modelCallsPerDay).`);
  }

  async judge({ type, risk = "caution" }: Action, { trusted, doubt }: Cause): Promise<PolicyDecision> {
    const { settings, store } = this.#runtime;
    const { actionsPerHour: limit, preapproved } = settings.policy;
    if (risk === "safe") return "allow";
    if (!trusted && !(await store.values.count("actions", { limit, ttl: HOUR }))) {
      return { refuse: `Strangers have caused ${limit} actions within the hour (policy.actionsPerHour).` };
    }
    if (risk === "caution" || (trusted && !doubt && preapproved.includes(type))) return "allow";
    if (!settings.owner) {
      return { refuse: `${type} needs the owner's approval, and the agent has no owner. ${doubt ?? ""}`.trim() };
    }
    if (trusted || (await store.values.count("questions", QUESTIONS))) return "ask";
    return { refuse: `Strangers have had the owner asked ${QUESTIONS.limit} times within the hour.` };
  }

  /** Sets a price aside from the day's budget, or throws. */
  async reserve(amount: number, { trusted, doubt }: Cause): Promise<void> {
    const { settings, store } = this.#runtime;
    const { msatsPerDay: limit, strangersMaySpend } = settings.policy;
    if (!trusted && !strangersMaySpend) throw new Error("The agent spends nothing for strangers.");
    if (doubt && !strangersMaySpend) throw new Error(`The agent does not pay for this action. ${doubt}`);
    if (await store.values.count("spent", { amount, limit, ttl: DAY })) return;
    throw new Error("That is more than the agent may still spend today (policy.msatsPerDay).");
  }

  /** Adds a fee to what was reserved, or gives back what was not paid. */
  async correct(amount: number): Promise<void> {
    await this.#runtime.store.values.count("spent", { amount, ttl: DAY });
  }
}
