import type { InHandler } from "../core/cause-tracker.js";
import type { AgentContext } from "./action-api.js";

/** The members of a runtime whose methods depend on the current cause, as its own methods do. */
const CAUSED_MEMBERS: readonly PropertyKey[] = ["policy", "inbox", "channels", "social", "memory", "rooms"];

/**
 * The runtime that one run of a handler is given. It acts under that handler's cause wherever it is called from. A queue
 * that handlers share starts a task in another handler's async context, and its reply would otherwise go to that room.
 */
export function handlerRuntime<Runtime extends AgentContext>(runtime: Runtime, inHandler: InHandler): Runtime {
  const bind = <Target extends object>(target: Target): Target =>
    new Proxy(target, {
      get(_, key) {
        const member: unknown = Reflect.get(target, key);
        if (typeof member === "function") return (...args: unknown[]) => inHandler(() => member.apply(target, args));
        return CAUSED_MEMBERS.includes(key) && member ? bind(member) : member;
      },
    });
  return bind(runtime);
}
