import { isRecord, toText } from "../base/json.js";
import type { Listing } from "../nip90/listing.js";
import type { EncryptionScheme } from "../nostr/scheme.js";
import type { Sockets } from "../template/sockets.js";
import type { ActionTemplate } from "../template/template.js";
import { isMsats } from "../wallet/untrusted.js";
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
  /**
   * Its `run-on`. If it has none, or shares it with another of the provider's actions, the name or id in its meta.
   */
  readonly name: string;
  /** The provider's public key, in hex. */
  readonly provider: string;
  /** The action's inputs and outputs. */
  readonly sockets: S;
  /** Its announced price in millisats, or `flexible` if that depends on the request. */
  readonly price?: Listing["price"];
  /** The encryption schemes that the provider announces, best first. */
  readonly encryption?: readonly EncryptionScheme[];
}

/**
 * Returns the actions of these listings, which come newest first. An action that several nodes of one provider announce
 * is returned once, and each gets a name that no other of that provider has.
 */
export function offeredActions(
  listings: readonly (Pick<Listing, "pool" | "encryption"> & { actions: readonly ActionTemplate[] })[],
): OfferedAction[] {
  const known = new Set<string>();
  const actions = listings.flatMap(({ pool, encryption, actions }) => {
    const fresh = actions.filter((action) => !known.has(`${pool} ${identityOf(action)}`));
    for (const action of fresh) known.add(`${pool} ${identityOf(action)}`);
    return fresh.map((action) => ({
      ...action,
      name: baseName(action),
      provider: pool,
      price: priceOf(action),
      encryption,
    }));
  });
  const byMetaName = renameNamesakes(actions, ({ meta, name }) => slug(toText(meta.name ?? "")) || name);
  return renameNamesakes(byMetaName, ({ meta, name }) => `${name}-${slug(toText(meta.id)).slice(0, 16)}`);
}

/** Keeps the first of each provider's nodes that have the same name and offer the same actions. */
export function withoutReplicas(listings: readonly Listing[]): Listing[] {
  const known = new Set<string>();
  return listings.filter(({ id, pool, name, actions }) => {
    const key = actions.length > 0 ? JSON.stringify([pool, name, actions.map(identityOf).sort()]) : id;
    return !known.has(key) && known.add(key);
  });
}

/**
 * Returns the action with this name, or else with this `run-on`, or this name or id in its meta. Throws if that could
 * mean several, as anyone can announce any name.
 */
export function pickAction(actions: readonly OfferedAction[], name: string): OfferedAction {
  const isWanted = (value: unknown): boolean =>
    typeof value === "string" && value.trim().toLowerCase() === name.trim().toLowerCase();
  const matches = actions.filter((one) => [one.name, baseName(one), one.meta.id, one.meta.name].some(isWanted));
  const providers = matches.map(({ provider }) => provider);
  if (new Set(providers).size > 1) {
    throw new CallError("not-found", `Several providers offer "${name}". Name one of them: ${shortList(providers)}.`);
  }
  const action = matches.find((match) => match.name === name.trim()) ?? (matches.length === 1 ? matches[0] : undefined);
  if (action) return action;
  const names = shortList((matches.length > 0 ? matches : actions).map((other) => other.name));
  if (matches.length > 0) throw new CallError("not-found", `"${name}" could mean several actions. Name one: ${names}.`);
  const hint = names ? `These are: ${names}.` : "None is: check the relays, and that the node is running.";
  throw new CallError("not-found", `No action named "${name}" is announced. ${hint}`);
}

/** Describes a price for people and models. */
export function describePrice(price: NonNullable<Listing["price"]>): string {
  if (price === "flexible") return "depends on the request";
  return price === 0 ? "free" : `${price / 1000} ${price === 1000 ? "sat" : "sats"}`;
}

function baseName({ template, meta }: ActionTemplate): string {
  const [, double, single] = RUN_ON.exec(template) ?? [];
  return double ?? single ?? toText(meta.name || meta.id);
}

/** What stays the same between the replicas and the versions of an action. */
export function identityOf(action: ActionTemplate): string {
  return JSON.stringify([baseName(action), action.meta.name, toText(action.meta.kind ?? "")]);
}

function priceOf({ meta: { prices, flexiblePrice } }: ActionTemplate): OfferedAction["price"] {
  if (flexiblePrice === true) return "flexible";
  const { amount } =
    (Array.isArray(prices) ? prices : []).filter(isRecord).find(({ currency = "bitcoin" }) => currency === "bitcoin") ??
    {};
  return isMsats(amount) ? amount : undefined;
}

function renameNamesakes(actions: OfferedAction[], rename: (action: OfferedAction) => string): OfferedAction[] {
  const keyOf = ({ provider, name }: OfferedAction): string => `${provider} ${name}`;
  const counts = new Map<string, number>();
  for (const key of actions.map(keyOf)) counts.set(key, (counts.get(key) ?? 0) + 1);
  return actions.map((action) => (counts.get(keyOf(action)) === 1 ? action : { ...action, name: rename(action) }));
}

function slug(text: string): string {
  return (
    text
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu)
      ?.join("-") ?? ""
  );
}

function shortList(texts: readonly string[]): string {
  const distinct = [...new Set(texts)];
  return [...distinct.slice(0, 20), ...(distinct.length > 20 ? ["…"] : [])].join(", ");
}
