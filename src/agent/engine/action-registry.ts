import { SetupError } from "../../base/errors.js";
import { isMsats } from "../../wallet/untrusted.js";
import type { Action } from "./action-api.js";

/** The actions that an agent has, by type. */
export class ActionRegistry {
  readonly #actions: Map<string, Action>;

  constructor(builtIn: readonly Action[]) {
    this.#actions = new Map(builtIn.map((action) => [action.type, action]));
  }

  get(type: string): Action | undefined {
    return this.#actions.get(type);
  }

  /** Adds an action, or throws a SetupError. Only `chat` can be replaced by an action with another handler. */
  declare(action: Action): void {
    const { type, risk = "caution", handler } = action;
    if (typeof type !== "string" || !/^[\w-]{1,64}$/.test(type)) {
      throw new SetupError(`An action's type must be 1 to 64 letters, digits, _ and -, not ${JSON.stringify(type)}.`);
    }
    if (!["safe", "caution", "dangerous"].includes(risk)) {
      throw new SetupError(`The risk of ${type} must be safe, caution or dangerous, not ${JSON.stringify(risk)}.`);
    }
    if (action.price !== undefined && !isMsats(action.price)) {
      throw new SetupError(`The price of ${type} must be a whole number of millisats, not ${action.price}.`);
    }
    const known = this.#actions.get(type);
    if (known && known.handler !== handler && type !== "chat") {
      throw new SetupError(`There is an action of type ${type} already. Give this one another.`);
    }
    this.#actions.set(type, action);
  }
}
