import type { Clock } from "../../base/clock.js";
import type { Filter, HashedEvent } from "../../nostr/event.js";
import type { ActionMessage } from "../core/action.js";
import type { AgentSettings } from "../core/options.js";
import type { SignalEvent } from "../core/signal.js";
import type { AgentNetwork } from "../nostr/agent-network.js";
import type { Rooms } from "../nostr/rooms.js";
import type { KeyValueStore } from "../store/key-value-store.js";

/** What a rule may look at. It can only read. */
export interface SignalContext {
  pubkey: string;
  settings: Pick<AgentSettings, "owner" | "interests" | "repositories">;
  network: Pick<AgentNetwork, "query" | "find" | "known">;
  rooms: Pick<Rooms, "channels">;
  values: Pick<KeyValueStore, "under">;
  clock: Clock;
}

/** The fields that a rule gives a signal. With a `subject` it is raised once per subject, and otherwise once per event. */
export type SignalFields = Partial<SignalEvent> & { subject?: string };

/** Turns the text that a model wrote about a signal into the actions to perform. */
export type SignalResponse = (signal: SignalEvent, text: string) => ActionMessage[];

/**
 * One type of signal: how it is detected, and what `generateResponse` can do about it. For a rule with neither `reply`
 * nor `decisions`, no model is asked.
 */
export interface SignalRule {
  type: string;
  /** Tells a model what has happened, and what it may do about it. */
  task: string;
  /** The kinds of event that `read` is given. */
  kinds?: readonly number[];
  /** Returns the signal that an event from this relay raises, or false. */
  read?(
    event: HashedEvent,
    context: SignalContext,
    relay: string,
  ): Promise<SignalFields | false> | SignalFields | false;
  /** Looks for signals that no single event raises. It runs every ten minutes. */
  scan?(context: SignalContext): Promise<SignalFields[]>;
  /** For a model that answers with a text to send. */
  reply?: SignalResponse;
  /** For a model that answers by choosing one of these keys. */
  decisions?: Record<string, SignalResponse>;
}

/** Related rules, and the subscriptions that they need. An event raises the signal of the first rule that matches. */
export interface SignalGroup {
  filters(context: SignalContext): Filter[];
  rules: readonly SignalRule[];
}

/** The fields that a signal takes from its event, unless its rule gives others. */
export function fieldsOfEvent(event: HashedEvent): SignalFields {
  return { senderAddress: event.pubkey, messagePreview: event.content, postCid: event.id, event };
}
