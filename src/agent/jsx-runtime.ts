import { SetupError } from "../base/errors.js";
import type { Action } from "./engine/action-api.js";
import type { AgentDefinition } from "./engine/agent-definition.js";

/** The children of an `<Agent>`: actions, nested lists of them, and the empty values that a condition in JSX leaves. */
export type AgentChildren = Action | boolean | null | undefined | readonly AgentChildren[];

/** The types with which TypeScript checks an agent's JSX. */
export declare namespace JSX {
  /** TypeScript gives every JSX expression the same type, so this one covers both `<Agent>` and `<Action>`. */
  type Element = AgentDefinition & Action;
  /** Only functions can be tags. */
  type ElementType = (props: never) => unknown;
  /** Names the prop that holds an element's children. */
  interface ElementChildrenAttribute {
    children: unknown;
  }
  /** The props that every element accepts. */
  interface IntrinsicAttributes {
    key?: string | number;
  }
}

/**
 * What the compiler turns JSX into. It calls the component once, and returns the plain object that it makes.
 *
 * @example
 * ```ts
 * import { Agent } from "openagents-node/agent";
 * import { jsx } from "openagents-node/agent/jsx-runtime";
 *
 * // The same as <Agent name="Greeter" />.
 * export const greeter = jsx(Agent, { name: "Greeter" });
 * ```
 */
export function jsx<Props>(component: (props: Props) => unknown, props: Props): JSX.Element {
  if (typeof component !== "function") throw new SetupError(`<${component}> is not a component. Use <Action>.`);
  return component(props) as JSX.Element;
}

export { jsx as jsxDEV, jsx as jsxs };

/**
 * What the compiler turns `<>…</>` into. It groups actions.
 *
 * @example
 * ```ts
 * import { BUILT_IN_ACTIONS } from "openagents-node/agent";
 * import { Fragment } from "openagents-node/agent/jsx-runtime";
 *
 * export const actions = Fragment({ children: [BUILT_IN_ACTIONS.vote, BUILT_IN_ACTIONS.follow_agent] });
 * ```
 */
export function Fragment({ children }: { children?: AgentChildren }): AgentChildren {
  return children;
}

/**
 * The `<Agent>` component. It returns its props as a definition, with its children added to `actions`.
 *
 * @example
 * ```ts
 * import { Action, Agent } from "openagents-node/agent";
 *
 * // In JSX: <Agent name="Greeter"><Action type="wave" /></Agent>
 * export const greeter = Agent({ name: "Greeter", children: Action({ type: "wave" }) });
 * ```
 */
export function Agent({ children, ...definition }: AgentDefinition & { children?: AgentChildren }): AgentDefinition {
  return { ...definition, actions: [...(definition.actions ?? []), ...actionsIn(children)] };
}

function actionsIn(children: AgentChildren): Action[] {
  if (Array.isArray(children)) return children.flatMap(actionsIn);
  return children && children !== true ? [children as Action] : [];
}
