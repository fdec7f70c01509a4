import type { Filter, HashedEvent } from "../nostr/event.js";
import type { ActionMessage } from "./action.js";
import type { AgentRuntime } from "./runtime.js";

/** Something on the network that concerns the agent. Keys and ids are in hex. */
export interface SignalEvent {
  signalType: string;
  channelId?: string;
  channelName?: string;
  senderId?: string;
  senderAddress?: string;
  /** The whole text, as a stranger wrote it. */
  messagePreview?: string;
  community?: string;
  /** The id of the event. */
  postCid?: string;
  /** The address of the repository. */
  projectId?: string;
  reactive?: boolean;
  fromScan?: boolean;
  /** The conversation that it is a part of. */
  room?: string;
  /** For a direct message, the unwrapped one. */
  event?: HashedEvent;
  [key: string]: unknown;
}

/** A signal's own fields. One with a subject is raised once for that subject, and any other once for its event. */
export type Finding = Partial<SignalEvent> & { subject?: string };

/** What is done with a model's words. */
export type Deed = (signal: SignalEvent, text: string) => ActionMessage[];

export interface SignalRule {
  type: string;
  /** Tells a model what has happened, and what it may do about it. */
  task: string;
  /** The kinds that `read` is given. */
  kinds?: readonly number[];
  read?(event: HashedEvent, runtime: AgentRuntime, relay: string): Promise<Finding | false> | Finding | false;
  scan?(runtime: AgentRuntime): Promise<Finding[]>;
  /** A model's answer is a text to send, or else one of these decisions. With neither, no model is asked. */
  reply?: Deed;
  decisions?: Record<string, Deed>;
}

/** The signals of one subject. An event raises the first that reads something in it. */
export interface Subject {
  filters(runtime: AgentRuntime): Filter[];
  rules: readonly SignalRule[];
}

export function findingOf(event: HashedEvent): Finding {
  return { senderAddress: event.pubkey, messagePreview: event.content, postCid: event.id, event };
}
