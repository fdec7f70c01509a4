/**
 * How much harm an action can do. A `safe` action always runs. A `caution` action is rate-limited when a stranger
 * causes it. A `dangerous` action waits for the owner's approval.
 */
export type Risk = "safe" | "caution" | "dangerous";

/**
 * Why the agent is acting. The policy decides by it what may run and what may be paid for. A cause follows `await`s and
 * timers, from a signal into whatever its handler calls.
 */
export interface Cause {
  /**
   * Whether only the program, the owner and the allowed keys have influenced this. It is false in a channel, a thread
   * or a job, where anyone's text can be in the prompt.
   */
  trusted: boolean;
  /** Why a stranger may have influenced a trusted cause. If set, a purchase or a preapproved action waits for the owner. */
  doubt?: string;
  /** The public key of whoever sent the message, request or job. */
  requester?: string;
  /**
   * The audience: the conversation whose history a model may read, and where a reply goes. By default it is the
   * requester's direct messages. `channel:<id>` names one of the agent's channels, and `channels` all of them.
   */
  room?: string;
  /** The id of the event or job. */
  id?: string;
  /** The id of the delegated request that the action's outcome answers. */
  answers?: string;
  /** What the customer has paid for the job, in millisats. The job may spend that much. */
  earned?: number;
}

/** One use of an action: its type and its arguments. */
export interface ActionMessage<Args = Record<string, unknown>> {
  /** The action's name. */
  type: string;
  /** The action's arguments. */
  args: Args;
}

/**
 * What came of asking for an action: its `result` if it is `done`, and otherwise a `reason`. `waiting` means that the
 * owner has been asked for approval. `id` identifies its entry in the action log. `invalidInput` is set if a purchase
 * failed on its arguments, before anything was sent.
 */
export type ActionOutcome = { id: string } & (
  | { status: "done"; result: unknown }
  | { status: "waiting" | "refused" | "failed"; reason: string; invalidInput?: true }
);

/** An action that the owner or an allowed key has asked for, as `onAction` is given it. */
export interface ActionRequestEvent {
  /** The action's name. */
  actionType: string;
  /** The id of the request. Pass it to `runtime.proactive` to answer. */
  actionId: string;
  /** The action's arguments. They have not been checked. */
  payload: Record<string, unknown>;
  /** The public key that asked. */
  requester: string;
}

/** Handles delegated actions in place of the built-in dispatch. */
export type ActionHandler = (event: ActionRequestEvent) => unknown;

/** Runs an action through the policy. If `among` is given, only those types can be chosen. */
export type PerformAction = (type: string, args: unknown, among?: readonly string[]) => Promise<ActionOutcome>;

/** Returns the result of an action that is done, and throws the reason of any other. */
export function resultOrThrow(outcome: ActionOutcome): unknown {
  if (outcome.status !== "done") throw new Error(outcome.reason);
  return outcome.result;
}
