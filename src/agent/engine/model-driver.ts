import { generateText, type JSONSchema7, jsonSchema, type LanguageModel, type ToolSet } from "ai";
import { z } from "zod";
import { MINUTE } from "../../base/clock.js";
import { endpointModel } from "../../base/endpoint-model.js";
import { SetupError } from "../../base/errors.js";
import { UNTRUSTED_CONTENT_INSTRUCTION } from "../../base/prompt-fence.js";
import { modelSettings } from "../../base/settings/model.js";
import { BUILT_IN_ACTIONS } from "../actions/index.js";
import type { AgentRuntime } from "../agent-runtime.js";
import type { Action, ActionMessage, ActionOutcome } from "../core/action.js";
import { LOCAL_ROOM } from "../nostr/rooms.js";
import type { HistoryEntry } from "../store/room-history.js";
import { chatTextOf, transcriptOf } from "./prompt.js";

export const SKIP = "[SKIP]";
const AFTER_RESULT = "An action's result may have prompted it. A new message must ask for it (policy.trustResults).";
const MAX_TOKENS = 1024;
const MODEL_TIMEOUT = 2 * MINUTE;

/** Who an agent is, and what its model may choose from. */
export interface AgentDefinition {
  name?: string;
  description?: string;
  /** For the model alone. */
  instructions?: string;
  /** By default, the endpoint in MODEL_URL. */
  model?: LanguageModel;
  actions?: readonly Action[];
  /** How many seconds to keep quiet in a channel after speaking there. The default is 120. */
  responseCooldown?: number;
}

/** An agent's model. It reads the history of one room, that of the current cause, and never another's. */
export class ModelDriver {
  readonly #runtime: AgentRuntime;
  #definition: AgentDefinition = {};
  #tools: ToolSet = { chat: toolOf(BUILT_IN_ACTIONS.chat) };

  constructor(runtime: AgentRuntime) {
    this.#runtime = runtime;
  }

  /** Throws a SetupError for a definition that cannot work. */
  adopt(definition: AgentDefinition): void {
    const { actions = [] } = definition;
    const twice = actions.find(({ type }, index) => actions.findIndex((other) => other.type === type) < index);
    if (twice) throw new SetupError(`The action ${twice.type} is declared twice.`);
    for (const action of actions) this.#runtime.performer.declare(action);
    this.#definition = definition;
    this.#tools = Object.fromEntries([BUILT_IN_ACTIONS.chat, ...actions].map((one) => [one.type, toolOf(one)]));
    this.#model();
  }

  /** Has the model choose one action, and runs it. Gives nothing if the model chose to do nothing. */
  async think(hint?: string, signal?: AbortSignal): Promise<ActionOutcome | undefined> {
    const { store, policy, performer, settings } = this.#runtime;
    const lines = await store.history.of(this.#room);
    const { toolCalls, text } = await this.#generate(lines, hint, this.#tools, signal);
    const [call] = toolCalls;
    if (!call) return this.#chat(text);
    const steered = !settings.policy.trustResults && endsInResult(lines);
    const outcome = await policy.because(steered ? { ...policy.cause, doubt: AFTER_RESULT } : policy.cause, () =>
      performer.perform(call.toolName, call.input, Object.keys(this.#tools)),
    );
    const { id: _id, ...ending } = outcome;
    if (hasFeedback(outcome)) await this.addAction({ type: call.toolName, args: { ...ending, args: call.input } });
    return outcome;
  }

  /** Has the model say something in the room, with no action to choose. */
  async monologue(hint: string): Promise<ActionOutcome | undefined> {
    const lines = await this.#runtime.store.history.of(this.#room);
    return this.#chat((await this.#generate(lines, hint)).text);
  }

  /** Adds an action to the room's history, for the model to read. It is sent to nobody. */
  addAction({ type, args }: ActionMessage<unknown>): Promise<void> {
    return this.#runtime.store.history.add(this.#room, { type, args });
  }

  /** Adds an action to the room's history, and tells the room: a chat as its text, any other as `/type {arguments}`. */
  commit(message: ActionMessage<unknown>): Promise<void> {
    return this.#runtime.rooms.say(chatTextOf(message) ?? `/${message.type} ${JSON.stringify(message.args)}`);
  }

  get #room(): string {
    return this.#runtime.policy.cause.room ?? LOCAL_ROOM;
  }

  async #chat(said: string): Promise<ActionOutcome | undefined> {
    const text = said.trim();
    return isSkip(text) ? undefined : this.#runtime.perform("chat", { text });
  }

  async #generate(
    lines: readonly HistoryEntry[],
    hint?: string,
    tools?: ToolSet,
    abortSignal?: AbortSignal,
  ): ReturnType<typeof generateText> {
    const { policy, settings } = this.#runtime;
    const { name = "an agent", description, instructions } = this.#definition;
    const model = this.#model();
    await policy.countModelCall();
    const transcript = transcriptOf(lines, this.#runtime);
    const ask = hint ?? `Choose your next action. If there is nothing to do, answer exactly ${SKIP}`;
    return generateText({
      model,
      system: [`You are ${name}, on Nostr.`, description, instructions, UNTRUSTED_CONTENT_INSTRUCTION]
        .filter(Boolean)
        .join("\n\n"),
      prompt: `The conversation so far:\n${transcript || "(nothing)"}\n\n${ask}`,
      tools,
      maxOutputTokens: modelSettings(settings.env)?.maxTokens ?? MAX_TOKENS,
      timeout: MODEL_TIMEOUT,
      abortSignal,
    });
  }

  #model(): LanguageModel {
    const model = this.#definition.model ?? endpointModel(this.#runtime.settings.env);
    if (!model) throw new SetupError("The agent has no model. Give it `model`, or set MODEL_URL and MODEL_NAME.");
    return model;
  }
}

export function isSkip(text: string): boolean {
  return text === "" || text.toUpperCase().startsWith(SKIP);
}

/** Whether an action has given the model something to read since anyone last wrote to it. */
function endsInResult(lines: readonly HistoryEntry[]): boolean {
  return lines.slice(lines.findLastIndex(({ sender }) => sender) + 1).some((line) => chatTextOf(line) === undefined);
}

/** Whether the model has something to learn from an outcome, and so a reason to go on. */
export function hasFeedback(outcome: ActionOutcome | undefined): boolean {
  return outcome !== undefined && (outcome.status !== "done" || outcome.result !== undefined);
}

/** It has no `execute`, so that the choice comes back to pass the policy. */
function toolOf({ type, description, examples = [], ...action }: Action): ToolSet[string] {
  const schema =
    action.jsonSchema ?? z.toJSONSchema(action.schema ?? z.object({}), { io: "input", unrepresentable: "any" });
  if (schema.type !== "object") throw new SetupError(`The schema of ${type} must be a z.object({ … }).`);
  return {
    description: [description ?? type, ...examples.map((one) => `Example: ${JSON.stringify(one)}`)].join("\n"),
    inputSchema: jsonSchema(schema as JSONSchema7),
  };
}
