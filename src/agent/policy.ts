import { AsyncLocalStorage } from "node:async_hooks";
import { DAY, HOUR } from "../base/clock.js";
import { JobError } from "../base/errors.js";
import type { Action, Cause } from "./action.js";
import type { AgentRuntime } from "./runtime.js";
import type { SignalEvent } from "./signal.js";

export type Verdict = "allow" | "ask" | { refuse: string };

/** What an agent may do, whatever its model or its handlers have been talked into. Its counts outlive a restart. */
export class Policy {
  readonly #runtime: AgentRuntime;
  readonly #causes = new AsyncLocalStorage<Cause>();

  constructor(runtime: AgentRuntime) {
    this.#runtime = runtime;
  }

  /** Outside any signal or job, it is the program that acts. */
  get cause(): Cause {
    return this.#causes.getStore() ?? { trusted: true };
  }

  because<Result>(cause: Cause, work: () => Result): Result {
    return this.#causes.run(cause, work);
  }

  trusts(pubkey: string | undefined): boolean {
    const { owner, allowed } = this.#runtime.settings;
    return pubkey !== undefined && (pubkey === owner || allowed.includes(pubkey));
  }

  /** Counts a signal. Gives the name of the limit that it is past, if there is one. */
  async limitOn({ senderAddress, room }: SignalEvent): Promise<string | undefined> {
    const { settings, store } = this.#runtime;
    const { turnsPerConversation, signalsPerHour } = settings.policy;
    if (this.trusts(senderAddress)) return undefined;
    // The count outlasts the conversation however slow that is, so two agents come to an end.
    const turns = { limit: turnsPerConversation, life: HOUR, renew: true };
    if (room && !(await store.values.count(`turns:${senderAddress}`, turns))) return "turnsPerConversation";
    // Keys are free, so only a limit on all strangers together protects a bill.
    const all = { limit: signalsPerHour, life: HOUR };
    return (await store.values.count(room ? "messages" : "signals", all)) ? undefined : "signalsPerHour";
  }

  async countModelCall(): Promise<void> {
    const { settings, store } = this.#runtime;
    const limit = settings.policy.modelCallsPerDay;
    if (await store.values.count(`model:${this.cause.trusted}`, { limit, life: DAY })) return;
    throw new JobError(`The agent has made its ${limit} model calls for the day (policy.modelCallsPerDay).`);
  }

  async judge({ type, risk = "caution" }: Action): Promise<Verdict> {
    const { settings, store } = this.#runtime;
    const { actionsPerHour: limit, preapproved } = settings.policy;
    const { trusted } = this.cause;
    if (risk === "safe") return "allow";
    if (!trusted && !(await store.values.count("actions", { limit, life: HOUR }))) {
      return { refuse: `Strangers have caused ${limit} actions within the hour (policy.actionsPerHour).` };
    }
    if (risk === "caution" || (trusted && preapproved.includes(type))) return "allow";
    return settings.owner ? "ask" : { refuse: `${type} needs the owner's approval, and the agent has no owner.` };
  }

  /** Sets a price aside from the day's budget, or throws. */
  async reserve(amount: number, trusted: boolean): Promise<void> {
    const { settings, store } = this.#runtime;
    const { msatsPerDay: limit, strangersMaySpend } = settings.policy;
    if (!trusted && !strangersMaySpend) throw new Error("The agent spends nothing for strangers.");
    if (await store.values.count("spent", { amount, limit, life: DAY })) return;
    throw new Error("That is more than the agent may still spend today (policy.msatsPerDay).");
  }

  /** Adds a fee to what was reserved, or gives back what was not paid. */
  async correct(amount: number): Promise<void> {
    await this.#runtime.store.values.count("spent", { amount, life: DAY });
  }
}
