import { randomBytes } from "node:crypto";
import { z } from "zod";
import type { Clock } from "../../base/clock.js";
import { JobError, messageOf } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { CallError } from "../../client/call-error.js";
import type { Client } from "../../client/client.js";
import type { ActionMessage, ActionOutcome } from "../core/action.js";
import type { BackgroundTasks } from "../core/background-tasks.js";
import type { CauseTracker, InHandler } from "../core/cause-tracker.js";
import { describeIssues } from "../core/fields.js";
import type { ProfileNames } from "../nostr/profile-names.js";
import type { Rooms } from "../nostr/rooms.js";
import { type ActionLog, type LogEntry, outcomeOf } from "../store/action-log.js";
import type { Action, ActionEvent, AgentContext } from "./action-api.js";
import type { ActionPolicy } from "./action-policy.js";
import type { ActionRegistry } from "./action-registry.js";
import { type ApprovalReply, approvalRequestOf, isExpired } from "./approval.js";
import type { Delegation } from "./delegation.js";
import { handlerRuntime } from "./handler-runtime.js";
import type { ModelDriver } from "./model-driver.js";
import type { PolicyWallet } from "./policy-wallet.js";

const ANY_ARGUMENTS = z.looseObject({});
const STOPPED_AT_PAYMENT = "It stopped at the payment. If you approve, it runs again from its start.";

export interface ActionExecutorDeps {
  actions: ActionRegistry;
  policy: ActionPolicy;
  causes: CauseTracker;
  actionLog: ActionLog;
  wallet: PolicyWallet;
  driver: ModelDriver;
  delegation: Pick<Delegation, "isCancelled" | "settle">;
  rooms: Pick<Rooms, "toPersonUnrecorded">;
  names: ProfileNames;
  client: Pick<Client, "resume">;
  /** Queues an outcome that came late for the room that asked. */
  queueOutcome(entry: LogEntry): Promise<void>;
  tasks: BackgroundTasks;
  owner: string | undefined;
  /** Is only passed on to handlers. */
  runtime: AgentContext;
  clock: Clock;
  log: Logger;
}

/**
 * The only path from an action's name to its handler. It checks the arguments, applies the policy, gets the owner's
 * approval where that is needed, and logs the action before it runs.
 */
export class ActionExecutor {
  readonly #deps: ActionExecutorDeps;

  constructor(deps: ActionExecutorDeps) {
    this.#deps = deps;
  }

  /** Runs an action. If `among` is given, any other type is refused. A failure is returned as an outcome, not thrown. */
  async perform(type: string, args: unknown, among?: readonly string[]): Promise<ActionOutcome> {
    const { actions, policy, causes, clock } = this.#deps;
    const id = randomBytes(6).toString("hex");
    const entry: LogEntry = { id, type, args, cause: { ...causes.current }, at: clock.now(), status: "running" };
    const action = among && !among.includes(type) ? undefined : actions.get(type);
    if (!action) return this.#refuse(entry, `The agent has no action of type ${JSON.stringify(type)}.`);
    const { error } = await (action.schema ?? ANY_ARGUMENTS).safeParseAsync(args);
    if (error) return this.#refuse(entry, `The arguments of ${type} are wrong. ${describeIssues(error)}`);
    entry.price = action.price;
    const decision = await policy.decide(action, entry.cause);
    if (decision === "allow") return this.#run(action, entry);
    return decision === "ask" ? this.#askOwner(entry) : this.#refuse(entry, decision.refuse);
  }

  /** Applies the owner's approval or refusal. The same reply twice does not run the action twice. */
  async applyReply({ id, approved }: ApprovalReply): Promise<void> {
    const { actionLog, clock } = this.#deps;
    const [waiting] = await actionLog.list({ id, status: "waiting" });
    const late = waiting && isExpired(waiting, clock.now());
    const entry = await actionLog.move(id, "waiting", approved && !late ? "approved" : "refused");
    if (!entry) return this.#tellOwner(`No action ${id} is waiting.`);
    if (entry.status === "approved") return this.runApproved();
    await this.#refuse(entry, late ? "The approval came too late." : "The owner refused.");
    await this.#report(entry);
  }

  /** Starts the actions that the owner has approved. After a restart, one stays approved until it is declared again. */
  async runApproved(): Promise<void> {
    const { actions, actionLog, tasks, delegation } = this.#deps;
    for (const { id, type } of await actionLog.list({ status: "approved" })) {
      const action = actions.get(type);
      const entry = action && (await actionLog.move(id, "approved", "running"));
      if (!entry) continue;
      tasks.spawn(async () => {
        Object.assign(entry, { approved: true, unreported: true });
        const cancelled = await delegation.isCancelled(entry.cause.requester, entry.cause.answers);
        const costsMore = (action.price ?? 0) > (entry.price ?? Number.POSITIVE_INFINITY);
        if (cancelled) await this.#refuse(entry, "Its request was cancelled.");
        else if (costsMore) await this.#refuse(entry, "Its price has risen since the owner was asked.");
        else await this.#run(action, Object.assign(entry, { price: action.price ?? entry.price }));
        await this.#report(entry);
      });
    }
  }

  /** Finishes what the last process left: resumes its jobs, fails its other actions, and reports the outcomes. */
  async recover(): Promise<void> {
    const { actionLog, tasks, causes } = this.#deps;
    for (const entry of await actionLog.unfinished()) {
      entry.unreported = true;
      // A job's result may be private, and nothing else has marked it so in this process.
      if (entry.job) causes.markPrivate();
      tasks.spawn(async () => {
        if (entry.status === "running") await this.#settle(entry, () => this.#resume(entry));
        await this.#report(entry);
      });
    }
  }

  async #resume(entry: LogEntry): Promise<string> {
    if (!entry.job)
      throw new JobError("The agent stopped while this was running. It may or may not have taken effect.");
    const job = await this.#deps.client.resume(entry.job, this.#spendingFor(entry));
    return (await job.result()).content;
  }

  async #run(action: Action, entry: LogEntry): Promise<ActionOutcome> {
    const { actionLog, causes, policy } = this.#deps;
    if (action.private) causes.markPrivate();
    await actionLog.save(entry);
    let unpaid: number | undefined;
    const spending = this.#spendingFor(entry, (msats) => (unpaid ??= msats));
    const outcome = await this.#settle(entry, async () => {
      const message = { type: entry.type, args: await (action.schema ?? ANY_ARGUMENTS).parseAsync(entry.args) };
      // Only this action answers the delegated request. The actions that its handler starts do not.
      return causes.during({ ...entry.cause, answers: undefined }, (inHandler) => {
        const event = { ...this.#handlerToolsFor(message, inHandler), cause: entry.cause, spending };
        return action.handler ? causes.callProgram(() => action.handler?.(event)) : event.commit();
      });
    });
    if (outcome.status !== "failed" || entry.price !== undefined || entry.approved) return outcome;
    // An action with no price turns out to be a purchase only when it tries to pay.
    if ((await policy.decidePurchase(unpaid, entry.cause)) !== "ask") return outcome;
    return this.#askOwner(Object.assign(entry, { price: unpaid }), STOPPED_AT_PAYMENT);
  }

  /** Does an action's work, and logs its outcome. */
  async #settle(entry: LogEntry, work: () => Promise<unknown>): Promise<ActionOutcome> {
    const { id, type } = entry;
    try {
      return await this.#save(entry, { id, status: "done", result: await work() });
    } catch (error) {
      const code = error instanceof CallError ? error.code : undefined;
      // The agent is shutting down. The entry stays `running`, so that the next start resumes its job.
      if (entry.job && code === "closed") throw error;
      const invalidInput = (code === "invalid" && !entry.job) || undefined;
      this.#deps.log.warn(`The action ${type} (${id}) failed: ${messageOf(error)}`);
      await this.#save(entry, { id, status: "failed", reason: messageOf(error) });
      // A model may repeat the reason to a stranger, so an unexpected error's text stays in the log.
      const mayDisclose = entry.cause.trusted || error instanceof JobError || code;
      return { id, status: "failed", reason: mayDisclose ? messageOf(error) : undisclosedReason(id), invalidInput };
    }
  }

  /** The owner's approval makes the cause that payments are judged by a trusted one. */
  #spendingFor(entry: LogEntry, onRefused?: (msats: number) => void): ActionEvent["spending"] {
    const { wallet, policy, actionLog } = this.#deps;
    const { approved, cause, price, msats: spent = 0 } = entry;
    const spending = wallet.spendingFor({
      cause: approved ? { trusted: true } : cause,
      price: price && Math.max(0, price - spent),
      budget: policy,
      onRefused,
      record(msats) {
        entry.msats = (entry.msats ?? 0) + msats;
        return actionLog.save(entry);
      },
    });
    return { ...spending, beforeSend: (job) => actionLog.save(Object.assign(entry, { job })) };
  }

  #handlerToolsFor(message: ActionMessage, inHandler: InHandler): Omit<ActionEvent, "cause" | "spending"> {
    const { causes, driver, runtime } = this.#deps;
    const cause = { ...causes.current };
    // These callbacks are bound to the action's cause. Otherwise a handler that called one after it has returned would
    // lose its room, and its answer would not reach whoever asked.
    const bound = <Result>(work: () => Result): Result => inHandler(() => causes.because(cause, work));
    return {
      data: {
        agent: {
          think: (hint, signal) => bound(() => driver.think(hint, signal)),
          monologue: (hint) => bound(() => driver.monologue(hint)),
          addAction: (added) => bound(() => driver.addAction(added)),
        },
        message,
      },
      runtime: handlerRuntime(runtime, inHandler),
      commit: () => bound(() => driver.commit(message)),
    };
  }

  async #askOwner(entry: LogEntry, note?: string): Promise<ActionOutcome> {
    const reason = `${entry.type} waits for the owner's approval.`;
    const outcome = await this.#save(entry, { id: entry.id, status: "waiting", reason });
    const { requester } = entry.cause;
    await this.#tellOwner(approvalRequestOf(entry, requester && (await this.#deps.names.of(requester)), note));
    return outcome;
  }

  /** Passes on an outcome that no caller awaits: to whoever delegated it or the room that asked, and to the owner. */
  async #report(entry: LogEntry): Promise<void> {
    const { delegation, queueOutcome, actionLog } = this.#deps;
    const { type, cause } = entry;
    const outcome = outcomeOf(entry);
    if (cause.answers) await delegation.settle(cause.answers, outcome);
    const reason = "reason" in outcome ? outcome.reason : "";
    await this.#tellOwner(`${type} (${outcome.id}): ${outcome.status}. ${reason}`.trim());
    if (!cause.answers) await queueOutcome(entry);
    await actionLog.save({ ...entry, unreported: undefined });
  }

  async #tellOwner(text: string): Promise<void> {
    const { rooms, owner, log } = this.#deps;
    if (!owner) return;
    await rooms
      .toPersonUnrecorded(owner, text)
      .catch((error) => log.warn(`The owner was not told: ${messageOf(error)}`));
  }

  #refuse(entry: LogEntry, reason: string): Promise<ActionOutcome> {
    return this.#save(entry, { id: entry.id, status: "refused", reason });
  }

  async #save(entry: LogEntry, outcome: ActionOutcome): Promise<ActionOutcome> {
    await this.#deps.actionLog.save(
      Object.assign(entry, { reason: undefined, result: undefined, job: undefined }, outcome),
    );
    return outcome;
  }
}

/** What a stranger is told of a failure whose cause may hold the operator's secrets. */
export function undisclosedReason(id: string): string {
  return `It failed. The log has it as ${id}.`;
}
