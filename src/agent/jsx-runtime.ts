import { SetupError } from "../base/errors.js";
import type { Action } from "./core/action.js";
import type { AgentDefinition } from "./engine/model-driver.js";

/** Actions, and what a condition or a `map` in JSX leaves among them. */
export type Children = Action | boolean | null | undefined | readonly Children[];

export declare namespace JSX {
  /** TypeScript gives all JSX one type, so this is an `<Agent>`'s and an `<Action>`'s at once. */
  type Element = AgentDefinition & Action;
  type ElementType = (props: never) => unknown;
  interface ElementChildrenAttribute {
    children: unknown;
  }
  interface IntrinsicAttributes {
    key?: string | number;
  }
}

/** A component is a function from its props to plain objects, and is called once. */
export function jsx<Props>(component: (props: Props) => unknown, props: Props): JSX.Element {
  if (typeof component !== "function") throw new SetupError(`<${component}> is not a component. Use <Action>.`);
  return component(props) as JSX.Element;
}

export { jsx as jsxDEV, jsx as jsxs };

export function Fragment({ children }: { children?: Children }): Children {
  return children;
}

export function Agent({ children, ...definition }: AgentDefinition & { children?: Children }): AgentDefinition {
  return { ...definition, actions: [...(definition.actions ?? []), ...actionsIn(children)] };
}

function actionsIn(children: Children): Action[] {
  if (Array.isArray(children)) return children.flatMap(actionsIn);
  return children && children !== true ? [children as Action] : [];
}
