import { APICallError, type ToolSet } from "ai";
import type { Clock } from "../../base/clock.js";
import { isRecord } from "../../base/json.js";
import { retry } from "../../base/retry.js";
import { isHex32 } from "../../nostr/event.js";
import type { ActionMessage, ActionOutcome, PerformAction } from "../core/action.js";
import type { CauseTracker } from "../core/cause-tracker.js";
import type { AgentSettings } from "../core/options.js";
import type { Rooms } from "../nostr/rooms.js";
import type { HistoryEntry, RoomHistory } from "../store/room-history.js";
import type { ActionAgent } from "./action-api.js";
import type { ActionPolicy } from "./action-policy.js";
import type { AgentModel, ModelCall } from "./agent-model.js";
import { chatTextOf, isSkip, keysOf, SKIP, transcriptOf } from "./prompt.js";

/** The doubt on what a model chooses after it has read an action's result, which may be a stranger's text. */
const AFTER_RESULT = "An action's result may have prompted it (policy.trustResults).";
/** How often a model that is unavailable is called. The pauses in between add up to about 20 seconds. */
const MAX_ATTEMPTS = 8;
const CUT_SHORT = "(This answer was cut short at my limit of tokens.)";

export interface ModelDriverDeps {
  settings: Pick<AgentSettings, "owner" | "policy">;
  model: AgentModel;
  history: RoomHistory;
  rooms: Pick<Rooms, "say">;
  policy: Pick<ActionPolicy, "countModelCall">;
  causes: CauseTracker;
  perform: PerformAction;
  clock: Clock;
}

/**
 * Prompts the model and performs what it chooses. A prompt holds the history of the current cause's room and no other,
 * which keeps one person's messages from another.
 */
export class ModelDriver implements ActionAgent {
  readonly #deps: ModelDriverDeps;

  constructor(deps: ModelDriverDeps) {
    this.#deps = deps;
  }

  async think(hint?: string, signal?: AbortSignal): Promise<ActionOutcome | undefined> {
    const outcomes = await this.act(hint, signal);
    return outcomes.findLast(hasFeedback) ?? outcomes.at(-1);
  }

  /** Prompts the model once, and performs each action of its answer, in order. */
  async act(hint?: string, signal?: AbortSignal): Promise<ActionOutcome[]> {
    const { history, model, causes, settings, perform } = this.#deps;
    const entries = await history.of(causes.room);
    const answer = await this.#generate(entries, hint, model.tools, signal);
    const { toolCalls } = answer;
    if (toolCalls.length === 0) return [(await this.#chat(answer)) ?? []].flat();
    const inDoubt = !settings.policy.trustResults && hasResultSinceLastMessage(entries);
    const cause = inDoubt ? { ...causes.current, doubt: AFTER_RESULT } : causes.current;
    const outcomes: ActionOutcome[] = [];
    for (const { toolName: type, input: args } of toolCalls) {
      const outcome = await causes.because(cause, () => perform(type, args, Object.keys(model.tools)));
      if (hasFeedback(outcome)) await this.addOutcome({ type, args }, outcome);
      outcomes.push(outcome);
    }
    return outcomes;
  }

  /** Adds an action's outcome to the room's history, once. */
  addOutcome({ type, args }: ActionMessage<unknown>, outcome: ActionOutcome): Promise<void> {
    const { history, causes } = this.#deps;
    const { id, ...feedback } = outcome;
    const entry = { type, args: { ...feedback, args }, ownWords: isOwnWords(outcome) || undefined };
    return history.add(causes.room, entry, `${id} ${outcome.status}`);
  }

  async monologue(hint: string, signal?: AbortSignal): Promise<ActionOutcome | undefined> {
    const entries = await this.#deps.history.of(this.#deps.causes.room);
    return this.#chat(await this.#generate(entries, hint, undefined, signal));
  }

  addAction({ type, args }: ActionMessage<unknown>): Promise<void> {
    return this.#deps.history.add(this.#deps.causes.room, { type, args });
  }

  /** Sends an action to the room, which also records it: a chat as its text, any other as `/type {arguments}`. */
  commit(message: ActionMessage<unknown>): Promise<void> {
    return this.#deps.rooms.say(chatTextOf(message) ?? `/${message.type} ${JSON.stringify(message.args)}`);
  }

  async #chat(answer: Awaited<ReturnType<ModelCall>>): Promise<ActionOutcome | undefined> {
    const text = answer.text.trim();
    if (isSkip(text)) return undefined;
    return this.#deps.perform("chat", { text: answer.finishReason === "length" ? `${text}\n\n${CUT_SHORT}` : text });
  }

  async #generate(
    entries: readonly HistoryEntry[],
    hint?: string,
    tools?: ToolSet,
    signal?: AbortSignal,
  ): ReturnType<ModelCall> {
    const { model, policy, causes, settings, clock } = this.#deps;
    const callModel = model.prepare();
    await policy.countModelCall(causes.current);
    const transcript = transcriptOf(entries, settings.owner) || "(nothing)";
    const task = hint ?? `Choose your next action. If there is nothing to do, answer exactly ${SKIP}`;
    const prompt = `${keysOf(entries)}The conversation so far:\n${transcript}\n\n${task}`;
    return retry(clock, () => causes.callProgram(() => callModel(prompt, tools, signal)), {
      when: (error, failures) => APICallError.isInstance(error) && error.isRetryable && failures < MAX_ATTEMPTS,
      signal,
    });
  }
}

/** Whether an outcome has a result or a reason for the model to read, so that it should be asked again. */
export function hasFeedback(outcome: ActionOutcome | undefined): boolean {
  return outcome !== undefined && (outcome.status !== "done" || outcome.result !== undefined);
}

function hasResultSinceLastMessage(entries: readonly HistoryEntry[]): boolean {
  const lastMessage = entries.findLastIndex(({ sender }) => sender);
  return entries.slice(lastMessage + 1).some((entry) => !entry.ownWords && chatTextOf(entry) === undefined);
}

/** Whether an outcome can hold no stranger's text: it is our refusal, our validation error or the id of our event. */
function isOwnWords(outcome: ActionOutcome): boolean {
  if (outcome.status !== "done") return outcome.status !== "failed" || outcome.invalidInput === true;
  const { result } = outcome;
  return isRecord(result) && Object.keys(result).length === 1 && isHex32(result.txHash);
}
