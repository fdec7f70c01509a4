import { randomBytes } from "node:crypto";
import { z } from "zod";
import { DAY } from "../../base/clock.js";
import { JobError, messageOf, SetupError } from "../../base/errors.js";
import { CallError } from "../../client/call-error.js";
import { BUILT_IN_ACTIONS } from "../actions/index.js";
import type { AgentRuntime } from "../agent-runtime.js";
import type { Action, ActionEvent, ActionOutcome } from "../core/action.js";
import { describeIssues } from "../core/fields.js";
import type { LogEntry } from "../store/action-log.js";
import type { PolicyWallet } from "./policy-wallet.js";

const ANY_ARGUMENTS = z.looseObject({});
const APPROVAL_TTL = DAY;
const RULING = /^\s*(approve|refuse)\s+([0-9a-f]{12})[\s.!]*$/i;

/** The one way from an action's name to its handler: schema, policy, the owner's word where it is needed, and log. */
export class ActionExecutor {
  readonly #runtime: AgentRuntime;
  readonly #purse: () => PolicyWallet;
  readonly #actions = new Map<string, Action>(Object.values(BUILT_IN_ACTIONS).map((action) => [action.type, action]));

  constructor(runtime: AgentRuntime, purse: () => PolicyWallet) {
    this.#runtime = runtime;
    this.#purse = purse;
  }

  /** Makes an action known to `perform`. Of the built-in ones, only `chat` can be replaced. */
  declare(action: Action): void {
    const { type, risk = "caution", handler } = action;
    if (typeof type !== "string" || !/^[\w-]{1,64}$/.test(type)) {
      throw new SetupError(`An action's type must be 1 to 64 letters, digits, _ and -, not ${JSON.stringify(type)}.`);
    }
    if (!["safe", "caution", "dangerous"].includes(risk)) {
      throw new SetupError(`The risk of ${type} must be safe, caution or dangerous, not ${JSON.stringify(risk)}.`);
    }
    const known = this.#actions.get(type);
    if (known && known.handler !== handler && type !== "chat") {
      throw new SetupError(`There is an action of type ${type} already. Give this one another.`);
    }
    this.#actions.set(type, action);
  }

  /** `among` is all that the caller may choose from. What goes wrong in the action is an outcome, not a throw. */
  async perform(type: string, args: unknown, among?: readonly string[]): Promise<ActionOutcome> {
    const { policy, clock } = this.#runtime;
    const id = randomBytes(6).toString("hex");
    const entry: LogEntry = { id, type, args, cause: { ...policy.cause }, at: clock.now(), status: "running" };
    const action = among && !among.includes(type) ? undefined : this.#actions.get(type);
    if (!action) return this.#refuse(entry, `The agent has no action of type ${JSON.stringify(type)}.`);
    const { error } = await (action.schema ?? ANY_ARGUMENTS).safeParseAsync(args);
    if (error) return this.#refuse(entry, `The arguments of ${type} are wrong. ${describeIssues(error)}`);
    const verdict = await policy.judge(action, entry.cause);
    if (verdict === "allow") return this.#run(action, entry, false);
    return verdict === "ask" ? this.#ask(entry) : this.#refuse(entry, verdict.refuse);
  }

  /** Whether a text is nothing but a ruling on an action. */
  isRuling(text: string): boolean {
    return RULING.test(text);
  }

  /** Takes the owner's ruling. To take it twice does no harm. */
  async rule(text: string): Promise<void> {
    const { store, clock } = this.#runtime;
    const [, word, id = ""] = RULING.exec(text.toLowerCase()) ?? [];
    const [waiting] = await store.log.list({ id, status: "waiting" });
    const late = waiting && clock.now() - waiting.at > APPROVAL_TTL;
    const entry = await store.log.move(id, "waiting", word === "approve" && !late ? "approved" : "refused");
    if (!entry) return this.#tell(`No action ${id} is waiting.`);
    if (entry.status === "approved") return this.resume();
    await this.#conclude(entry, await this.#refuse(entry, late ? "The approval came too late." : "The owner refused."));
  }

  /** Runs what the owner has approved. After a restart, an action waits here until it is declared again. */
  async resume(): Promise<void> {
    const { store, loop, delegation } = this.#runtime;
    for (const { id, type } of await store.log.list({ status: "approved" })) {
      const action = this.#actions.get(type);
      const entry = action && (await store.log.move(id, "approved", "running"));
      if (!entry) continue;
      loop.spawn(async () => {
        const outcome = (await delegation.isCancelled(entry.cause.requester, entry.cause.answers))
          ? this.#refuse(entry, "Its request was cancelled.")
          : this.#run(action, entry, true);
        await this.#conclude(entry, await outcome);
      });
    }
  }

  async #run(action: Action, entry: LogEntry, approved: boolean): Promise<ActionOutcome> {
    const runtime = this.#runtime;
    const { mind, policy } = runtime;
    const { id, type, cause } = entry;
    await runtime.store.log.save(entry);
    const inner = { ...cause, answers: undefined };
    // What a handler is given keeps its room, or a queue would turn a private answer into one for every channel.
    const within = <Result>(work: () => Result): Result => policy.because(inner, work);
    try {
      const message = { type, args: await (action.schema ?? ANY_ARGUMENTS).parseAsync(entry.args) };
      const event: ActionEvent = {
        data: {
          agent: {
            think: (hint, signal) => within(() => mind.think(hint, signal)),
            monologue: (hint) => within(() => mind.monologue(hint)),
            addAction: (line) => within(() => mind.addAction(line)),
          },
          message,
        },
        runtime,
        cause,
        commit: () => within(() => mind.commit(message)),
        spending: this.#purse().spendingFor({
          cause: approved ? { trusted: true } : cause,
          record(msats) {
            entry.msats = (entry.msats ?? 0) + msats;
            return runtime.store.log.save(entry);
          },
        }),
      };
      const result = await policy.during(inner, () => (action.handler ? action.handler(event) : event.commit()));
      return await this.#end(entry, { id, status: "done", result });
    } catch (error) {
      runtime.log.warn(`The action ${type} (${id}) failed: ${messageOf(error)}`);
      await this.#end(entry, { id, status: "failed", reason: messageOf(error) });
      // A model may repeat the reason to whoever it is talking to.
      const sayable = cause.trusted || error instanceof JobError || error instanceof CallError;
      return { id, status: "failed", reason: sayable ? messageOf(error) : `It failed. The log has it as ${id}.` };
    }
  }

  async #ask(entry: LogEntry): Promise<ActionOutcome> {
    const { id, type, args, cause } = entry;
    const outcome = await this.#end(entry, {
      id,
      status: "waiting",
      reason: `${type} waits for the owner's approval.`,
    });
    const asker = cause.requester ? `${cause.trusted ? "" : "A message from "}${cause.requester}` : "The program";
    await this.#tell(
      `${asker} wants me to run ${type} with ${visible(JSON.stringify(args))}\n` +
        `Answer "approve ${id}" or "refuse ${id}" within a day.`,
    );
    return outcome;
  }

  async #conclude({ type, cause }: LogEntry, outcome: ActionOutcome): Promise<void> {
    if (cause.answers) await this.#runtime.delegation.settle(cause.answers, outcome);
    await this.#tell(`${type} (${outcome.id}): ${outcome.status}. ${"reason" in outcome ? outcome.reason : ""}`.trim());
  }

  async #tell(text: string): Promise<void> {
    const { rooms, settings, log } = this.#runtime;
    if (!settings.owner) return;
    await rooms.whisper(settings.owner, text).catch((error) => log.warn(`The owner was not told: ${messageOf(error)}`));
  }

  #refuse(entry: LogEntry, reason: string): Promise<ActionOutcome> {
    return this.#end(entry, { id: entry.id, status: "refused", reason });
  }

  async #end(entry: LogEntry, outcome: ActionOutcome): Promise<ActionOutcome> {
    await this.#runtime.store.log.save(Object.assign(entry, { reason: undefined, result: undefined }, outcome));
    return outcome;
  }
}

/** The owner must see all of what is to be approved, so what would be invisible is spelt out. */
function visible(json: string): string {
  return json.replace(/[\p{Cf}\p{Zl}\p{Zp}]/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);
}
