import type { LanguageModel } from "ai";
import type { Action } from "./action-api.js";

/**
 * Who an `ActingAgent` is, and what its model may choose from. In JSX, these are the props of `<Agent>`.
 *
 * @example
 * ```ts
 * import { type AgentDefinition, BUILT_IN_ACTIONS } from "openagents-node/agent";
 *
 * export const critic: AgentDefinition = {
 *   name: "Critic",
 *   instructions: "Vote on the posts that people show you.",
 *   actions: [BUILT_IN_ACTIONS.vote],
 * };
 * ```
 */
export interface AgentDefinition {
  /** The name that the model is told it has. `asRunner` announces it too. */
  name?: string;
  /** What the agent is for. `asRunner` announces it too. */
  description?: string;
  /** Added to the system prompt, and never announced. */
  instructions?: string;
  /** Any model of the AI SDK. By default, MODEL_NAME at the endpoint in MODEL_URL. */
  model?: LanguageModel;
  /** The actions that the model may choose, besides `chat`. */
  actions?: readonly Action[];
  /** How many seconds to keep quiet in a channel after speaking there. The default is 120. */
  responseCooldown?: number;
}
