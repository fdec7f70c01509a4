// What the author of an action sees. These types refer to each other, so they share a file.
import type { z } from "zod";
import type { Clock } from "../../base/clock.js";
import type { guardedFetch } from "../../base/guarded-fetch.js";
import type { Logger } from "../../base/logger.js";
import type { Client } from "../../client/client.js";
import type { CallOptions, DiscoverOptions, Spending } from "../../client/options.js";
import type { Identity } from "../../nostr/identity.js";
import type { ActionMessage, ActionOutcome, Cause, Risk } from "../core/action.js";
import type { AgentSettings, Channel } from "../core/options.js";
import type { AgentNetwork } from "../nostr/agent-network.js";
import type { ReplaceableEvents } from "../nostr/replaceable-events.js";
import type { Rooms } from "../nostr/rooms.js";
import type { LogEntry } from "../store/action-log.js";
import type { KeyValueStore } from "../store/key-value-store.js";

/** Something that an agent can do. Create one with the `Action` function, or with `<Action>` in JSX. */
export interface Action<Args = Record<string, unknown>> {
  /** Its name: 1 to 64 letters, digits, `_` and `-`. */
  type: string;
  /** Tells a model what the action does. */
  description?: string;
  /** A `z.object` for its arguments. Arguments that fail it are refused. */
  schema?: z.ZodType<Args>;
  /** What a model is shown in place of `schema`, for a handler that checks its arguments itself. */
  jsonSchema?: Readonly<Record<string, unknown>>;
  /** Example arguments, for the model. */
  examples?: readonly NoInfer<Partial<Args>>[];
  /** The default is `caution`. */
  risk?: Risk;
  /** The most that one use may pay through `spending`, in millisats. The model and the owner are told it. */
  price?: number;
  /** Whether it reads private text. Once such an action has run, work with no room is heard only by the owner. */
  private?: boolean;
  /**
   * Does the action. What it returns is logged as JSON, and shown to the model that chose the action. Without a
   * handler, the action is added to the history and sent to the room.
   */
  handler?(event: ActionEvent<Args>): unknown;
}

/**
 * Declares an action. It returns its argument, and exists so that the handler's arguments get their type from `schema`.
 *
 * @example
 * ```ts
 * import { Action } from "openagents-node/agent";
 * import { z } from "zod";
 *
 * export const roll = Action({
 *   type: "roll",
 *   description: "Roll a die",
 *   schema: z.object({ sides: z.int().min(2) }),
 *   handler: ({ data }) => 1 + Math.floor(Math.random() * data.message.args.sides),
 * });
 * ```
 */
export function Action<Args extends Record<string, unknown>>(action: Action<Args>): Action {
  return action;
}

/** What an action's handler is given. */
export interface ActionEvent<Args = Record<string, unknown>> {
  /** The agent's model, and the action with its parsed arguments. */
  data: { agent: ActionAgent; message: ActionMessage<Args> };
  /** The `AgentRuntime` that runs the action. It acts under the action's cause, even from a queue. */
  runtime: AgentContext;
  /** Why the action was asked for. */
  cause: Cause;
  /** Does what an action with no handler does: adds it to the history, and sends it to the room. */
  commit(): Promise<void>;
  /**
   * Pass this as the options of `runtime.client.call` to pay for a job. It pays only what the policy allows. If
   * the process ends while the action waits for the job, the job is resumed and its result becomes the action's.
   */
  spending: Spending & Pick<CallOptions, "beforeSend">;
}

/** The agent's model, as a handler can use it. Each method works in the room where the action was asked for. */
export interface ActionAgent {
  /** Runs the actions that the model chooses. Returns the last outcome that has a result or a reason, if any has. */
  think(hint?: string, signal?: AbortSignal): Promise<ActionOutcome | undefined>;
  /** Has the model say something in the room, with no actions to choose from. */
  monologue(hint: string): Promise<ActionOutcome | undefined>;
  /** Adds an action to the room's history, for the model to read. Nothing is sent. */
  addAction(message: ActionMessage<unknown>): Promise<void>;
}

/** The result of an action that publishes an event. */
export interface Published {
  /** The id of the event. */
  txHash: string;
}

/**
 * Which announced runners `runtime.tools()` turns into actions, and how those call them. Jobs are encrypted by default.
 *
 * @example
 * ```ts
 * import type { ToolOptions } from "openagents-node/agent";
 *
 * export const options: ToolOptions = { providers: ["npub1…"], risk: "safe" };
 * ```
 */
export interface ToolOptions extends DiscoverOptions, Pick<CallOptions, "encrypt" | "timeout"> {
  /** The risk of each of the actions. The default is `caution`. */
  risk?: Risk;
  /**
   * The most that one call may cost, in millisats. A tool that announces more is left out. Without it, a tool whose
   * price depends on the request is left out, and one that announces no price is paid nothing.
   */
  maxPrice?: number;
}

/** The part of an agent's store that a program can read. */
export interface AgentRecords {
  /** The log of actions. `list` returns the matching entries, newest first, and 100 at most by default. */
  readonly log: {
    list(filter?: Partial<Pick<LogEntry, "id" | "type" | "status">> & { limit?: number }): Promise<LogEntry[]>;
  };
  /** @internal */
  readonly values: KeyValueStore;
}

/**
 * The members of `AgentRuntime`, as an interface. The methods of `inbox`, `channels`, `social` and `memory` that publish
 * are short for `perform`: each passes the policy, and throws unless its action is done.
 */
export interface AgentContext {
  /** The runtime's options, with their defaults filled in. */
  readonly settings: AgentSettings;
  /** Signs, encrypts and decrypts with the agent's key. It does not pass the policy. */
  readonly identity: Identity;
  /** The agent's public key, in hex. */
  readonly pubkey: string;
  /** `address` is the agent's public key. */
  readonly connection: { address: string };
  /** The clock that the agent's timers and dates use. */
  readonly clock: Clock;
  /** The agent's logger. */
  readonly log: Logger;
  /** `fetch` for a URL that a model or a stranger named. It reaches public addresses only. */
  readonly fetch: ReturnType<typeof guardedFetch>;
  /** `because` runs work under a given cause. Use it to vouch for the program's own work, or to carry a cause over. */
  readonly policy: { because<Result>(cause: Cause, work: () => Result): Result };
  /** The log of actions. It needs `connect()`. */
  readonly store: AgentRecords;
  /** Publishes and queries events. It needs `connect()`, and does not pass the policy. */
  readonly network: AgentNetwork;
  /** Sends messages. It needs `connect()`, and does not pass the policy. */
  readonly rooms: Rooms;
  /** A client with the agent's key. It needs `connect()`, and can pay only with the `spending` of an action. */
  readonly client: Client;
  /** Sends direct messages. */
  readonly inbox: { send(message: { to: string; content: string; replyTo?: string }): Promise<Published> };
  /** Writes in the agent's groups, and lists them. */
  readonly channels: { send(channelId: string, content: string): Promise<Published>; list(): Promise<Channel[]> };
  /** Follows a key, or vouches for it in public. */
  readonly social: {
    follow(address: string): Promise<Published>;
    attest(address: string, reason?: string): Promise<Published>;
  };
  /** Votes a post up or down. */
  readonly memory: { vote(vote: { cid: string; type: "up" | "down" }): Promise<Published> };
  /** Answers a delegated action that `onAction` was given, or runs the ten-minute scan now. */
  readonly proactive: {
    completeAction(actionId: string, txHash?: string): Promise<void>;
    rejectDelegatedAction(actionId: string, reason?: string): Promise<void>;
    scan(): Promise<void>;
  };
  /** Opens the store and the relays. From then on signals are stored, and wait for an agent to start. */
  connect(): Promise<void>;
  /** Closes the runtime for good. Running handlers get 30 s to end. What is unhandled or unsent resumes at the next start. */
  disconnect(): Promise<void>;
  /** Runs a built-in or declared action, if the policy allows it. */
  perform(type: string, args?: unknown): Promise<ActionOutcome>;
  /** Finds up to 32 announced runners that are tagged `tool`, and returns them as actions. */
  tools(options?: ToolOptions): Promise<Action[]>;

  /** @internal */
  readonly replaceable: ReplaceableEvents;
  /**
   * Aborts when `disconnect` is called.
   * @internal
   */
  readonly closing: AbortSignal;
  /**
   * Makes an action known to `perform`.
   * @internal
   */
  declare(action: Action): void;
  /**
   * Subscribes to the messages of a group that the agent has just created.
   * @internal
   */
  listenTo(channel: Channel): Promise<void>;
}
