import { DAY, HOUR, MINUTE } from "../../base/clock.js";
import { JobError } from "../../base/errors.js";
import type { Cause } from "../core/action.js";
import { type AgentSettings, isTrusted } from "../core/options.js";
import { roomKindOf } from "../core/room.js";
import type { SignalEvent } from "../core/signal.js";
import type { KeyValueStore } from "../store/key-value-store.js";
import type { Action } from "./action-api.js";

/** Stops two agents that trust each other from talking for ever. No person writes this much without a pause. */
const TRUSTED_TURNS = { limit: 200, ttl: 5 * MINUTE, renew: true };
/** How many approval requests strangers can cause. */
const APPROVAL_REQUESTS = { limit: 10, ttl: HOUR };

const PAID_MODEL_CALLS = "model:paid";

/** Run the action, ask the owner first, or refuse it for the given reason. */
export type PolicyDecision = "allow" | "ask" | { refuse: string };

type PolicySettings = Pick<AgentSettings, "policy" | "owner" | "allowed">;

/**
 * The limits on what an agent does and spends. They hold even if a prompt injection has taken over its model. The
 * counters are stored, so a restart does not reset them.
 */
export class ActionPolicy {
  readonly #settings: PolicySettings;
  readonly #counters: Pick<KeyValueStore, "count" | "get">;

  constructor(settings: PolicySettings, counters: Pick<KeyValueStore, "count" | "get">) {
    this.#settings = settings;
    this.#counters = counters;
  }

  /** Counts a signal. Returns the name of the limit that it exceeds, if any. */
  async countSignal({ senderAddress, room }: SignalEvent): Promise<string | undefined> {
    const { turnsPerConversation, signalsPerHour } = this.#settings.policy;
    // Each kind of room has its own counters, so that a busy channel does not block direct messages.
    const kind = roomKindOf(room);
    const speaker = `turns:${kind}:${senderAddress}`;
    if (isTrusted(senderAddress, this.#settings)) {
      return !room || (await this.#counters.count(speaker, TRUSTED_TURNS))
        ? undefined
        : "a trusted key's limit of turns";
    }
    // Each turn renews the counter, so even a slow conversation between two agents reaches the limit.
    const turns = { limit: turnsPerConversation, ttl: HOUR, renew: true };
    if (room && !(await this.#counters.count(speaker, turns))) return "policy.turnsPerConversation";
    // Anyone can make new keys, so only a limit on all strangers together bounds the cost.
    const all = { limit: signalsPerHour, ttl: HOUR };
    return (await this.#counters.count(`signals:${kind}`, all)) ? undefined : "policy.signalsPerHour";
  }

  /** Whether the day's model calls for paid jobs allow another job to be invoiced. */
  async takesPaidJobs(): Promise<boolean> {
    return ((await this.#counters.get<number>(PAID_MODEL_CALLS)) ?? 0) < this.#settings.policy.modelCallsPerDay;
  }

  /** Counts a call to the model, and throws if the day's limit is reached. A job that is paid for is never stopped. */
  async countModelCall({ trusted, earned }: Cause): Promise<void> {
    if (earned) return void (await this.#counters.count(PAID_MODEL_CALLS, { ttl: DAY }));
    const limit = this.#settings.policy.modelCallsPerDay;
    if (await this.#counters.count(`model:${trusted}`, { limit, ttl: DAY })) return;
    throw new JobError(`The agent has made its ${limit} model calls for the day (policy.modelCallsPerDay).`);
  }

  /** Decides whether an action may run, and counts it if a stranger caused it. */
  async decide({ type, risk = "caution", price }: Action, cause: Cause): Promise<PolicyDecision> {
    const { actionsPerHour: limit, preapproved } = this.#settings.policy;
    const { trusted, doubt } = cause;
    const purchase = await this.decidePurchase(price, cause);
    if (purchase) return purchase;
    if (risk === "safe") return "allow";
    if (!trusted && !(await this.#counters.count("actions", { limit, ttl: HOUR }))) {
      return { refuse: `Strangers have caused ${limit} actions within the hour (policy.actionsPerHour).` };
    }
    if (risk === "caution" || (trusted && !doubt && preapproved.includes(type))) return "allow";
    if (!this.#settings.owner) {
      return { refuse: `${type} needs the owner's approval, and the agent has no owner. ${doubt ?? ""}`.trim() };
    }
    return trusted ? "ask" : this.#askUnlessTooOften();
  }

  /** Decides on a purchase that only a doubt stands against, which the owner can lift. Returns nothing for any other. */
  async decidePurchase(price: number | undefined, { trusted, doubt }: Cause): Promise<PolicyDecision | undefined> {
    const { msatsPerDay, strangersMaySpend } = this.#settings.policy;
    const inDoubt = price && price <= msatsPerDay && trusted && doubt && !strangersMaySpend;
    return inDoubt && this.#settings.owner ? this.#askUnlessTooOften() : undefined;
  }

  async #askUnlessTooOften(): Promise<PolicyDecision> {
    if (await this.#counters.count("questions", APPROVAL_REQUESTS)) return "ask";
    return { refuse: `Strangers have had the owner asked ${APPROVAL_REQUESTS.limit} times within the hour.` };
  }

  /** Reserves an amount from the day's budget, or throws. */
  async reserve(amount: number, { trusted, doubt, earned, id }: Cause): Promise<void> {
    const { msatsPerDay: limit, strangersMaySpend } = this.#settings.policy;
    if (!trusted && !strangersMaySpend) {
      if (!earned) throw new Error("The agent spends nothing for strangers.");
      if (!(await this.#counters.count(`spent:${id}`, { amount, limit: earned, ttl: DAY }))) {
        throw new Error(`A job may spend only the ${earned} msats that it has earned.`);
      }
    }
    if (trusted && doubt && !strangersMaySpend) throw new Error(`The agent does not pay for this action. ${doubt}`);
    if (await this.#counters.count("spent", { amount, limit, ttl: DAY })) return;
    throw new Error("That is more than the agent may still spend today (policy.msatsPerDay).");
  }

  /** Changes the day's spending regardless of the limit: up by a routing fee, or down by a payment that was not made. */
  async adjust(amount: number): Promise<void> {
    await this.#counters.count("spent", { amount, ttl: DAY });
  }
}
