export * from "../mandate/index.js";
export { ActingAgent } from "./acting-agent.js";
export { Action, type ActionEvent, type ActionMessage, type ActionOutcome, type Cause, type Risk } from "./action.js";
export { BUILT_IN_ACTIONS } from "./actions/index.js";
export {
  AutonomousAgent,
  type AutonomousAgentOptions,
  type GenerateResponseFn,
  type SignalHandler,
} from "./autonomous-agent.js";
export type { ActionRequestEvent } from "./delegation.js";
export { Agent } from "./jsx-runtime.js";
export type { AgentDefinition } from "./mind.js";
export type { Channel, PolicyOptions, RuntimeOptions } from "./options.js";
export { AgentRuntime } from "./runtime.js";
export type { SignalEvent } from "./signal.js";
export type { AgentCard } from "./social/card.js";
export type { ChildAgent } from "./social/children.js";
export type { FoundAgent } from "./social/directory.js";
export type { InboxMessage } from "./social/inbox.js";
export type { SocialOptions } from "./social/options.js";
export { SocialTools } from "./social/social-tools.js";
export type { LogEntry } from "./store/action-log.js";
export type { ToolOptions } from "./tools.js";
export { sanitizeForPrompt, UNTRUSTED_CONTENT_INSTRUCTION, wrapUntrusted } from "./untrusted.js";
