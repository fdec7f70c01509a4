import type { z } from "zod";
import type { Spending } from "../../client/options.js";
import type { AgentRuntime } from "../agent-runtime.js";
import type { ModelDriver } from "../engine/model-driver.js";

/** `safe` always runs. `caution` is rationed when a stranger is its cause. `dangerous` waits for the owner. */
export type Risk = "safe" | "caution" | "dangerous";

/** Why the agent is acting. It follows a signal through every `await`, into whatever the handler calls. */
export interface Cause {
  /** Only the program, the owner and the allowed keys have had a say. In a channel or a thread, anyone has. */
  trusted: boolean;
  /** Why a stranger may have had a say all the same. Such a cause spends nothing, and nothing is preapproved for it. */
  doubt?: string;
  requester?: string;
  /** Whose history a model may read, and where a reply goes. */
  room?: string;
  /** The id of the event or job. */
  id?: string;
  /** The id of the delegated request that the action's outcome answers. */
  answers?: string;
}

export interface ActionMessage<Args = Record<string, unknown>> {
  type: string;
  args: Args;
}

export interface ActionEvent<Args = Record<string, unknown>> {
  data: { agent: Pick<ModelDriver, "think" | "monologue" | "addAction">; message: ActionMessage<Args> };
  runtime: AgentRuntime;
  cause: Cause;
  /** Does what an action with no handler does: adds it to the history, and tells the room. */
  commit(): Promise<void>;
  /** The one way to the wallet, as options for `runtime.client`. It pays only what the policy allows. */
  spending: Spending;
}

/** Something that an agent can do. */
export interface Action<Args = Record<string, unknown>> {
  type: string;
  description?: string;
  schema?: z.ZodType<Args>;
  /** What a model is shown in place of `schema`, for a handler that checks its arguments itself. */
  jsonSchema?: Readonly<Record<string, unknown>>;
  examples?: readonly NoInfer<Partial<Args>>[];
  /** The default is `caution`. */
  risk?: Risk;
  /** What it returns is logged as JSON, and shown to the model that chose the action. */
  handler?(event: ActionEvent<Args>): unknown;
}

export type ActionOutcome = { id: string } & (
  | { status: "done"; result: unknown }
  | { status: "waiting" | "refused" | "failed"; reason: string }
);

/** Gives the action back. Its handler's arguments take their type from its schema. */
export function Action<Args extends Record<string, unknown>>(action: Action<Args>): Action {
  return action;
}
