import type { ToolSet } from "ai";
import type { ActionMessage, ActionOutcome, PerformAction } from "../core/action.js";
import type { CauseTracker } from "../core/cause-tracker.js";
import type { AgentSettings } from "../core/options.js";
import { LOCAL_ROOM } from "../core/room.js";
import type { Rooms } from "../nostr/rooms.js";
import type { HistoryEntry, RoomHistory } from "../store/room-history.js";
import type { ActionAgent } from "./action-api.js";
import type { ActionPolicy } from "./action-policy.js";
import type { AgentModel, ModelCall } from "./agent-model.js";
import { chatTextOf, isSkip, SKIP, transcriptOf } from "./prompt.js";

/** The doubt on what a model chooses after it has read an action's result, which may be a stranger's text. */
const AFTER_RESULT = "An action's result may have prompted it. A new message must ask for it (policy.trustResults).";

export interface ModelDriverDeps {
  settings: Pick<AgentSettings, "owner" | "policy">;
  model: AgentModel;
  history: RoomHistory;
  rooms: Pick<Rooms, "say">;
  policy: Pick<ActionPolicy, "countModelCall">;
  causes: CauseTracker;
  perform: PerformAction;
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
    const { history, model, causes, settings, perform } = this.#deps;
    const entries = await history.of(this.#room);
    const { toolCalls, text } = await this.#generate(entries, hint, model.tools, signal);
    const [call] = toolCalls;
    if (!call) return this.#chat(text);
    const inDoubt = !settings.policy.trustResults && hasResultSinceLastMessage(entries);
    const outcome = await causes.because(inDoubt ? { ...causes.current, doubt: AFTER_RESULT } : causes.current, () =>
      perform(call.toolName, call.input, Object.keys(model.tools)),
    );
    const { id: _id, ...feedback } = outcome;
    if (hasFeedback(outcome)) await this.addAction({ type: call.toolName, args: { ...feedback, args: call.input } });
    return outcome;
  }

  async monologue(hint: string): Promise<ActionOutcome | undefined> {
    const entries = await this.#deps.history.of(this.#room);
    return this.#chat((await this.#generate(entries, hint)).text);
  }

  addAction({ type, args }: ActionMessage<unknown>): Promise<void> {
    return this.#deps.history.add(this.#room, { type, args });
  }

  /** Sends an action to the room, which also records it: a chat as its text, any other as `/type {arguments}`. */
  commit(message: ActionMessage<unknown>): Promise<void> {
    return this.#deps.rooms.say(chatTextOf(message) ?? `/${message.type} ${JSON.stringify(message.args)}`);
  }

  get #room(): string {
    return this.#deps.causes.current.room ?? LOCAL_ROOM;
  }

  async #chat(answer: string): Promise<ActionOutcome | undefined> {
    const text = answer.trim();
    return isSkip(text) ? undefined : this.#deps.perform("chat", { text });
  }

  async #generate(
    entries: readonly HistoryEntry[],
    hint?: string,
    tools?: ToolSet,
    signal?: AbortSignal,
  ): ReturnType<ModelCall> {
    const { model, policy, causes, settings } = this.#deps;
    const callModel = model.prepare();
    await policy.countModelCall(causes.current);
    const transcript = transcriptOf(entries, settings.owner) || "(nothing)";
    const task = hint ?? `Choose your next action. If there is nothing to do, answer exactly ${SKIP}`;
    return callModel(`The conversation so far:\n${transcript}\n\n${task}`, tools, signal);
  }
}

/** Whether an outcome has a result or a reason for the model to read, so that it should be asked again. */
export function hasFeedback(outcome: ActionOutcome | undefined): boolean {
  return outcome !== undefined && (outcome.status !== "done" || outcome.result !== undefined);
}

function hasResultSinceLastMessage(entries: readonly HistoryEntry[]): boolean {
  const lastMessage = entries.findLastIndex(({ sender }) => sender);
  return entries.slice(lastMessage + 1).some((entry) => chatTextOf(entry) === undefined);
}
