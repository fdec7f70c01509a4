import { generateText, type JSONSchema7, jsonSchema, type ToolSet } from "ai";
import { z } from "zod";
import { MINUTE } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { UNTRUSTED_CONTENT_INSTRUCTION } from "../../base/prompt-fence.js";
import type { Environment } from "../../base/settings/environment.js";
import { modelSettings } from "../../base/settings/model.js";
import { describePrice } from "../../client/actions.js";
import { endpointModel } from "../../model/chat-model.js";
import type { Action } from "./action-api.js";
import type { ActionRegistry } from "./action-registry.js";
import type { AgentDefinition } from "./agent-definition.js";

const MAX_TOKENS = 1024;
const MODEL_TIMEOUT = 2 * MINUTE;

export interface AgentModelDeps {
  env: Environment;
  actions: ActionRegistry;
  /** The action that a model can always choose. */
  chat: Action;
}

/** Sends one prompt to the model. With `tools`, the model may answer by choosing one. */
export type ModelCall = (prompt: string, tools?: ToolSet, signal?: AbortSignal) => ReturnType<typeof generateText>;

/** An agent's language model, with its system prompt and the actions that it may choose from. */
export class AgentModel {
  readonly #deps: AgentModelDeps;
  #definition: AgentDefinition = {};
  #tools: ToolSet;

  constructor(deps: AgentModelDeps) {
    this.#deps = deps;
    this.#tools = toolSetOf([deps.chat]);
  }

  /** The actions that the model may choose from, as tools of the AI SDK. */
  get tools(): ToolSet {
    return this.#tools;
  }

  /** Uses this definition from now on, and declares its actions. Throws a SetupError if it cannot work. */
  define(definition: AgentDefinition): void {
    const { actions = [] } = definition;
    const twice = actions.find(({ type }, index) => actions.findIndex((other) => other.type === type) < index);
    if (twice) throw new SetupError(`The action ${twice.type} is declared twice.`);
    for (const action of actions) this.#deps.actions.declare(action);
    this.#definition = definition;
    this.#tools = toolSetOf([this.#deps.chat, ...actions]);
    // Reports a missing model now, and not at the first message.
    this.prepare();
  }

  /** Returns a function that calls the model. Throws a SetupError if no model is configured. */
  prepare(): ModelCall {
    const { env } = this.#deps;
    const { name = "an agent", description, instructions, model = endpointModel(env) } = this.#definition;
    if (!model) throw new SetupError("The agent has no model. Give it `model`, or set MODEL_URL and MODEL_NAME.");
    const system = [`You are ${name}, on Nostr.`, description, instructions, UNTRUSTED_CONTENT_INSTRUCTION]
      .filter(Boolean)
      .join("\n\n");
    return (prompt, tools, abortSignal) => {
      const maxOutputTokens = modelSettings(env)?.maxTokens ?? MAX_TOKENS;
      // ModelDriver retries, for longer than the SDK would.
      const limits = { maxOutputTokens, timeout: MODEL_TIMEOUT, maxRetries: 0 };
      return generateText({ model, system, prompt, tools, abortSignal, ...limits });
    };
  }
}

function toolSetOf(actions: readonly Action[]): ToolSet {
  return Object.fromEntries(actions.map((action) => [action.type, toolOf(action)]));
}

/** The tool has no `execute`, so the SDK returns the model's choice instead of running it past the policy. */
function toolOf({ type, description, examples = [], price, ...action }: Action): ToolSet[string] {
  const schema =
    action.jsonSchema ?? z.toJSONSchema(action.schema ?? z.object({}), { io: "input", unrepresentable: "any" });
  if (schema.type !== "object") throw new SetupError(`The schema of ${type} must be a z.object({ … }).`);
  const cost = price ? [`One use costs up to ${describePrice(price)}.`] : [];
  return {
    description: [description ?? type, ...cost, ...examples.map((one) => `Example: ${JSON.stringify(one)}`)].join("\n"),
    inputSchema: jsonSchema(schema as JSONSchema7),
  };
}
