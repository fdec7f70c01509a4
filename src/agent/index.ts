export { sanitizeForPrompt, UNTRUSTED_CONTENT_INSTRUCTION, wrapUntrusted } from "../base/prompt-fence.js";
export * from "../mandate/index.js";
export { ActingAgent } from "./acting-agent.js";
export { BUILT_IN_ACTIONS } from "./actions/index.js";
export type { ToolOptions } from "./actions/tools.js";
export { AgentRuntime } from "./agent-runtime.js";
export {
  AutonomousAgent,
  type AutonomousAgentOptions,
  type GenerateResponseFn,
  type SignalHandler,
} from "./autonomous-agent.js";
export {
  Action,
  type ActionEvent,
  type ActionMessage,
  type ActionOutcome,
  type Cause,
  type Risk,
} from "./core/action.js";
export type { Channel, PolicyOptions, RuntimeOptions } from "./core/options.js";
export type { SignalEvent } from "./core/signal.js";
export type { ActionRequestEvent } from "./engine/delegation.js";
export type { AgentDefinition } from "./engine/model-driver.js";
export { Agent } from "./jsx-runtime.js";
export type { FoundAgent } from "./social/agent-directory.js";
export type { AgentCard } from "./social/card.js";
export type { ChildAgent } from "./social/child-agents.js";
export type { InboxMessage } from "./social/inbox.js";
export type { SocialOptions } from "./social/options.js";
export { SocialTools } from "./social/social-tools.js";
export type { LogEntry } from "./store/action-log.js";
