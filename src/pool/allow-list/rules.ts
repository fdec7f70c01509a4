import JSON5 from "json5";
import { messageOf } from "../../base/errors.js";
import { isRecord } from "../../base/json.js";
import { publicKey } from "../../base/settings/formats.js";
import { CONNECTOR_CALLS } from "../../rpc/services.js";
import { JOIN_STREAM, POLLING_CALLS, SERVICE_PREFIX, SUBMIT_REQUEST } from "./access.js";

const ANY = "*";
const SHAPE = '{ "<public key or *>": { "<call or *>": { "authorized": true } } }';

/**
 * Names that lists written for other pools contain. They are accepted and ignored: this pool never acts on such events.
 */
const UNUSED_NAMES = [
  "submitJobResponseEvent",
  "submitJobFeedbackEvent",
  "submitCustomerFeedbackEvent",
  "submitJobEvent",
  "submitEvent",
];

const NAMES: ReadonlyMap<string, string> = new Map(
  [ANY, JOIN_STREAM, SUBMIT_REQUEST, ...UNUSED_NAMES, ...CONNECTOR_CALLS.map(([name]) => name)].map((name) => [
    name.toLowerCase(),
    name,
  ]),
);

/**
 * A parsed allow-list. The most specific rule decides, with a key's rules before those for `*`. What no rule allows is
 * refused.
 */
export class AllowListRules {
  /** Whether each rule allows, keyed by `"<id> <action>"`. */
  readonly #rules = new Map<string, boolean>();

  /** Throws an error that says what is wrong. No bad entry is skipped, since a misspelt denial would let someone in. */
  constructor(text: string) {
    for (const [index, [key, actions]] of entriesOf(parse(text), "It").entries()) {
      const id = idOf(key.trim(), index);
      for (const [name, rule] of entriesOf(actions, `The entry for ${id}`)) {
        const action = name.trim().startsWith(SERVICE_PREFIX) ? name.trim() : NAMES.get(name.trim().toLowerCase());
        if (!action) throw new Error(`The entry for ${id} names ${JSON.stringify(name)}, which is no call of a pool.`);
        if (!isRecord(rule) || typeof rule.authorized !== "boolean") {
          throw new Error(
            `The rule for ${id} and ${action} must be { "authorized": true } or { "authorized": false }.`,
          );
        }
        // The same key may be listed both in hex and as an npub. If the two disagree, the denial wins.
        this.#rules.set(`${id} ${action}`, rule.authorized && this.#rules.get(`${id} ${action}`) !== false);
      }
    }
  }

  allows(id: string, action: string): boolean {
    const rule = [`${id} ${action}`, `${id} ${ANY}`, `${ANY} ${action}`].find((one) => this.#rules.has(one));
    // Without an explicit rule for the stream, the polling calls decide. Otherwise a `*` would open the stream to a
    // node that is denied one of them by name.
    if (action === JOIN_STREAM && !rule?.endsWith(JOIN_STREAM)) {
      return POLLING_CALLS.every((call) => this.allows(id, call));
    }
    return this.#rules.get(rule ?? `${ANY} ${ANY}`) ?? false;
  }
}

function parse(text: string): unknown {
  if (text.includes("\0")) throw new Error("It is not UTF-8 text. Save it as UTF-8.");
  try {
    return JSON5.parse(text);
  } catch (error) {
    throw new Error(`It is not JSON: ${messageOf(error).replace("JSON5: ", "")}.`);
  }
}

function entriesOf(value: unknown, what: string): [string, unknown][] {
  if (!isRecord(value)) throw new Error(`${what} must be an object. The list's shape is ${SHAPE}.`);
  return Object.entries(value);
}

function idOf(key: string, index: number): string {
  const id = key === ANY ? ANY : publicKey.parse(key);
  // The message leaves the key out, since it may be a secret key that was pasted by mistake.
  if (!id) throw new Error(`The name of entry ${index + 1} must be * or ${publicKey.allowed}.`);
  return id;
}
