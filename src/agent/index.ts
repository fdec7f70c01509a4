import "../base/settings/load-dot-env.js";

export { sanitizeForPrompt, UNTRUSTED_CONTENT_INSTRUCTION, wrapUntrusted } from "../base/prompt-fence.js";
export * from "../mandate/index.js";
export { ActingAgent } from "./acting-agent.js";
export { BUILT_IN_ACTIONS } from "./actions/index.js";
export { startAgent } from "./agent-file.js";
export { AgentRuntime } from "./agent-runtime.js";
export {
  AutonomousAgent,
  type AutonomousAgentOptions,
  type GenerateResponseFn,
  type SignalHandler,
} from "./autonomous-agent.js";
export type { ActionHandler, ActionMessage, ActionOutcome, ActionRequestEvent, Cause, Risk } from "./core/action.js";
export type { AgentSettings, Channel, PolicyOptions, RuntimeOptions } from "./core/options.js";
export type { SignalEvent } from "./core/signal.js";
export {
  Action,
  type ActionAgent,
  type ActionEvent,
  type AgentContext,
  type AgentRecords,
  type Published,
  type ToolOptions,
} from "./engine/action-api.js";
export type { AgentDefinition } from "./engine/agent-definition.js";
export { Agent } from "./jsx-runtime.js";
export type { AgentNetwork, EventDraft } from "./nostr/agent-network.js";
export type { Rooms } from "./nostr/rooms.js";
export type { ChildAgent, ChildAgents } from "./social/child-agents.js";
export type { CardFields, ChainOptions, SocialOptions } from "./social/options.js";
export type { AgentCard, ChainRegistration, FoundAgent, InboxMessage } from "./social/results.js";
export { SocialTools } from "./social/social-tools.js";
export type { LogEntry } from "./store/action-log.js";
