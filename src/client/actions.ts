import { toText } from "../base/json.js";
import type { Listing } from "../nip90/listing.js";
import type { Sockets } from "../template/sockets.js";
import type { ActionTemplate } from "../template/template.js";
import { CallError } from "./call-error.js";

// `run-on` is read from the template's text, since rendering every announced template would be slow.
const RUN_ON = /["']run-on["']\s*,\s*(?:"([^"{\\]+)"|'([^'{\\]+)')/;

/**
 * An action that a provider announces, as `Client.find` returns it. `S` is the type that the caller declares for its
 * sockets. It is not verified, but each call checks its input against the announced sockets.
 *
 * @example
 * ```ts
 * import { type Client, type OfferedAction } from "openagents-node/client";
 *
 * declare const client: Client;
 * const action: OfferedAction = await client.find("shout");
 * console.log(action.name, action.provider, action.sockets.in);
 * ```
 */
export interface OfferedAction<S extends Sockets = Sockets> extends ActionTemplate {
  /** Its `run-on`, or else the name or id in its meta. */
  readonly name: string;
  /** The provider's public key, in hex. */
  readonly provider: string;
  /** The action's inputs and outputs. */
  readonly sockets: S;
}

export function actionsOf({ pool, actions }: Listing): OfferedAction[] {
  return actions.map((action) => {
    const [, double, single] = RUN_ON.exec(action.template) ?? [];
    return { name: double ?? single ?? toText(action.meta.name || action.meta.id), provider: pool, ...action };
  });
}

/** Returns the newest action with this name. Throws if several providers offer one, as anyone can announce any name. */
export function pickAction(actions: readonly OfferedAction[], name: string): OfferedAction {
  const isWanted = (value: unknown): boolean =>
    typeof value === "string" && value.trim().toLowerCase() === name.trim().toLowerCase();
  const matches = actions.filter((action) => [action.name, action.meta.id, action.meta.name].some(isWanted));
  const providers = matches.map(({ provider }) => provider);
  if (new Set(providers).size > 1) {
    throw new CallError("not-found", `Several providers offer "${name}". Name one of them: ${shortList(providers)}.`);
  }
  const action = matches.find((match) => match.name === name) ?? matches[0];
  if (action) return action;
  const names = shortList(actions.map((other) => other.name));
  const hint = names ? `These are: ${names}.` : "None is: check the relays, and that the node is running.";
  throw new CallError("not-found", `No action named "${name}" is announced. ${hint}`);
}

function shortList(texts: readonly string[]): string {
  const distinct = [...new Set(texts)];
  return [...distinct.slice(0, 20), ...(distinct.length > 20 ? ["…"] : [])].join(", ");
}
