import { randomBytes } from "node:crypto";
import { z } from "zod";
import { type Clock, DAY } from "../../base/clock.js";
import { JobError, messageOf } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { CallError } from "../../client/call-error.js";
import type { ActionMessage, ActionOutcome, Cause } from "../core/action.js";
import type { BackgroundTasks } from "../core/background-tasks.js";
import type { CauseTracker } from "../core/cause-tracker.js";
import { describeIssues } from "../core/fields.js";
import type { Rooms } from "../nostr/rooms.js";
import type { ActionLog, LogEntry } from "../store/action-log.js";
import type { Action, ActionEvent, AgentContext } from "./action-api.js";
import type { ActionPolicy } from "./action-policy.js";
import type { ActionRegistry } from "./action-registry.js";
import { type ApprovalReply, approvalRequestOf } from "./approval.js";
import type { Delegation } from "./delegation.js";
import type { ModelDriver } from "./model-driver.js";
import type { PolicyWallet } from "./policy-wallet.js";

const ANY_ARGUMENTS = z.looseObject({});
const APPROVAL_TTL = DAY;

export interface ActionExecutorDeps {
  actions: ActionRegistry;
  policy: ActionPolicy;
  causes: CauseTracker;
  actionLog: ActionLog;
  wallet: PolicyWallet;
  driver: ModelDriver;
  delegation: Pick<Delegation, "isCancelled" | "settle">;
  rooms: Pick<Rooms, "toPersonUnrecorded">;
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
    const decision = await policy.decide(action, entry.cause);
    if (decision === "allow") return this.#run(action, entry, entry.cause);
    return decision === "ask" ? this.#askOwner(entry) : this.#refuse(entry, decision.refuse);
  }

  /** Applies the owner's approval or refusal. The same reply twice does not run the action twice. */
  async applyReply({ id, approved }: ApprovalReply): Promise<void> {
    const { actionLog, clock } = this.#deps;
    const [waiting] = await actionLog.list({ id, status: "waiting" });
    const late = waiting && clock.now() - waiting.at > APPROVAL_TTL;
    const entry = await actionLog.move(id, "waiting", approved && !late ? "approved" : "refused");
    if (!entry) return this.#tellOwner(`No action ${id} is waiting.`);
    if (entry.status === "approved") return this.runApproved();
    await this.#report(entry, await this.#refuse(entry, late ? "The approval came too late." : "The owner refused."));
  }

  /** Starts the actions that the owner has approved. After a restart, one stays approved until it is declared again. */
  async runApproved(): Promise<void> {
    const { actions, actionLog, tasks, delegation } = this.#deps;
    for (const { id, type } of await actionLog.list({ status: "approved" })) {
      const action = actions.get(type);
      const entry = action && (await actionLog.move(id, "approved", "running"));
      if (!entry) continue;
      tasks.spawn(async () => {
        const outcome = (await delegation.isCancelled(entry.cause.requester, entry.cause.answers))
          ? this.#refuse(entry, "Its request was cancelled.")
          : this.#run(action, entry, { trusted: true });
        await this.#report(entry, await outcome);
      });
    }
  }

  /** `payer` is the cause that its payments are judged by. The owner's approval makes that a trusted one. */
  async #run(action: Action, entry: LogEntry, payer: Cause): Promise<ActionOutcome> {
    const { actionLog, causes, log } = this.#deps;
    const { id, type, cause } = entry;
    await actionLog.save(entry);
    try {
      const message = { type, args: await (action.schema ?? ANY_ARGUMENTS).parseAsync(entry.args) };
      // Only this action answers the delegated request. The actions that its handler starts do not.
      const handlerCause = { ...cause, answers: undefined };
      const event = this.#eventFor(entry, message, handlerCause, payer);
      const result = await causes.during(handlerCause, () => (action.handler ? action.handler(event) : event.commit()));
      return await this.#save(entry, { id, status: "done", result });
    } catch (error) {
      log.warn(`The action ${type} (${id}) failed: ${messageOf(error)}`);
      await this.#save(entry, { id, status: "failed", reason: messageOf(error) });
      // A model may repeat the reason to a stranger, so an unexpected error's text stays in the log.
      const mayDisclose = cause.trusted || error instanceof JobError || error instanceof CallError;
      return { id, status: "failed", reason: mayDisclose ? messageOf(error) : `It failed. The log has it as ${id}.` };
    }
  }

  #eventFor(entry: LogEntry, message: ActionMessage, handlerCause: Cause, payer: Cause): ActionEvent {
    const { causes, driver, wallet, policy, actionLog, runtime } = this.#deps;
    // These callbacks are bound to the action's cause. Otherwise a handler that called one from a queue would lose its
    // room, and a private answer would go to every channel.
    const bound = <Result>(work: () => Result): Result => causes.because(handlerCause, work);
    return {
      data: {
        agent: {
          think: (hint, signal) => bound(() => driver.think(hint, signal)),
          monologue: (hint) => bound(() => driver.monologue(hint)),
          addAction: (added) => bound(() => driver.addAction(added)),
        },
        message,
      },
      runtime,
      cause: entry.cause,
      commit: () => bound(() => driver.commit(message)),
      spending: wallet.spendingFor({
        cause: payer,
        budget: policy,
        record(msats) {
          entry.msats = (entry.msats ?? 0) + msats;
          return actionLog.save(entry);
        },
      }),
    };
  }

  async #askOwner(entry: LogEntry): Promise<ActionOutcome> {
    const reason = `${entry.type} waits for the owner's approval.`;
    const outcome = await this.#save(entry, { id: entry.id, status: "waiting", reason });
    await this.#tellOwner(approvalRequestOf(entry));
    return outcome;
  }

  /** Sends the outcome of an action that had to wait to the owner, and to whoever delegated it. */
  async #report({ type, cause }: LogEntry, outcome: ActionOutcome): Promise<void> {
    if (cause.answers) await this.#deps.delegation.settle(cause.answers, outcome);
    const reason = "reason" in outcome ? outcome.reason : "";
    await this.#tellOwner(`${type} (${outcome.id}): ${outcome.status}. ${reason}`.trim());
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
    await this.#deps.actionLog.save(Object.assign(entry, { reason: undefined, result: undefined }, outcome));
    return outcome;
  }
}
