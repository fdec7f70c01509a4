import * as messaging from "./messaging.js";
import * as projects from "./projects.js";
import * as social from "./social.js";

/**
 * The built-in actions, by type. The program and trusted keys can ask for any of them. A model has only `chat`, and
 * those that are among its agent's `actions`.
 *
 * @example
 * ```ts
 * import { type AgentDefinition, BUILT_IN_ACTIONS } from "openagents-node/agent";
 *
 * export const voter: AgentDefinition = { name: "Voter", actions: [BUILT_IN_ACTIONS.vote] };
 * ```
 */
export const BUILT_IN_ACTIONS = { ...messaging, ...social, ...projects };
