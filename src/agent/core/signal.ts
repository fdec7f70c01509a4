import type { Filter, HashedEvent } from "../../nostr/event.js";
import type { AgentRuntime } from "../agent-runtime.js";
import type { ActionMessage } from "./action.js";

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
export type SignalFields = Partial<SignalEvent> & { subject?: string };

/** What is done with a model's words. */
export type SignalResponse = (signal: SignalEvent, text: string) => ActionMessage[];

export interface SignalRule {
  type: string;
  /** Tells a model what has happened, and what it may do about it. */
  task: string;
  /** The kinds that `read` is given. */
  kinds?: readonly number[];
  read?(event: HashedEvent, runtime: AgentRuntime, relay: string): Promise<SignalFields | false> | SignalFields | false;
  scan?(runtime: AgentRuntime): Promise<SignalFields[]>;
  /** A model's answer is a text to send, or else one of these decisions. With neither, no model is asked. */
  reply?: SignalResponse;
  decisions?: Record<string, SignalResponse>;
}

/** The signals of one subject. An event raises the first that reads something in it. */
export interface SignalGroup {
  filters(runtime: AgentRuntime): Filter[];
  rules: readonly SignalRule[];
}

export function fieldsOfEvent(event: HashedEvent): SignalFields {
  return { senderAddress: event.pubkey, messagePreview: event.content, postCid: event.id, event };
}
