import { toText } from "../base/json.js";
import type { Listing } from "../nip90/listing.js";
import type { Sockets } from "../template/sockets.js";
import type { ActionTemplate } from "../template/template.js";
import { CallError } from "./call-error.js";

// Read from the text, since rendering every template on a relay would be slow.
const RUN_ON = /["']run-on["']\s*,\s*(?:"([^"{\\]+)"|'([^'{\\]+)')/;

/** An action, and who offers it. `S` is the caller's word for its sockets; each call checks the announced ones. */
export interface OfferedAction<S extends Sockets = Sockets> extends ActionTemplate {
  /** Its `run-on`, or else the name or id in its meta. */
  readonly name: string;
  readonly provider: string;
  readonly sockets: S;
}

export function actionsOf({ pool, actions }: Listing): OfferedAction[] {
  return actions.map((action) => {
    const [, double, single] = RUN_ON.exec(action.template) ?? [];
    return { name: double ?? single ?? toText(action.meta.name || action.meta.id), provider: pool, ...action };
  });
}

/** The newest action by this name. Anyone can announce any name, so it never chooses between providers. */
export function pickAction(actions: readonly OfferedAction[], name: string): OfferedAction {
  const isWanted = (value: unknown): boolean =>
    typeof value === "string" && value.trim().toLowerCase() === name.trim().toLowerCase();
  const matches = actions.filter((action) => [action.name, action.meta.id, action.meta.name].some(isWanted));
  const providers = matches.map(({ provider }) => provider);
  if (new Set(providers).size > 1) {
    throw new CallError("not-found", `Several providers offer "${name}". Name one of them: ${some(providers)}.`);
  }
  const action = matches.find((match) => match.name === name) ?? matches[0];
  if (action) return action;
  const names = some(actions.map((other) => other.name));
  const hint = names ? `These are: ${names}.` : "None is: check the relays, and that the node is running.";
  throw new CallError("not-found", `No action named "${name}" is announced. ${hint}`);
}

function some(texts: readonly string[]): string {
  const distinct = [...new Set(texts)];
  return [...distinct.slice(0, 20), ...(distinct.length > 20 ? ["…"] : [])].join(", ");
}
