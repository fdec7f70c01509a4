import { toSeconds } from "../base/clock.js";
import { JobError } from "../base/errors.js";
import { type EventTemplate, type Tag, tagValues } from "../nostr/event.js";
import { FIRST_REQUEST, isRequestKind, LAST_REQUEST } from "./kinds.js";
import { isEncrypted } from "./request.js";

/**
 * The tags that stay in clear, because relays and pools read them without decrypting. Any other tag may hold a secret.
 */
const CLEAR_TAGS = new Set(["p", "expiration", "relays", "bid", "nonce", "d", "userid", "min-workers"]);

/**
 * A job request before it is dated, addressed and signed.
 *
 * @example
 * ```ts
 * import type { RequestDraft } from "openagents-node";
 *
 * const draft: RequestDraft = { kind: 5002, tags: [["i", "Good morning", "text"], ["param", "language", "fr"]] };
 * ```
 */
export interface RequestDraft {
  /** The request's kind, from 5000 to 5999. */
  kind: number;
  /** Its NIP-90 tags, such as `i` and `param`. */
  tags: Tag[];
  /** The event's content. A request that has one cannot be encrypted. */
  content?: string;
}

export interface RequestEventOptions {
  /** The provider to address. If unset, any provider may answer. */
  provider?: string;
  now: number;
  /** A random value, so that two identical requests within one second are two jobs. */
  nonce: string;
  /** The customer's own tags, such as `relays` and `expiration`. They replace the draft's tags of the same names. */
  tags?: Tag[];
  /** Encrypts a text for the provider. If this is set, the request is encrypted. */
  encrypt?(text: string): string | Promise<string>;
}

/**
 * Builds the event to sign for a draft. A stranger may have written the draft, so this throws a `JobError` if it is
 * unsafe to sign.
 */
export async function buildRequestEvent(draft: RequestDraft, options: RequestEventOptions): Promise<EventTemplate> {
  const problem = checkDraft(draft, options.provider) ?? checkEncryption(draft, options);
  if (problem) throw new JobError(problem);
  const { provider, now, nonce, encrypt } = options;
  const own = [...(provider ? [["p", provider]] : []), ...(options.tags ?? []), ["nonce", nonce]];
  const replaced = new Set(["encrypted", ...own.map(([name]) => name)]);
  const tags = [...draft.tags.filter(([name]) => !replaced.has(name)), ...own];
  const event = { kind: draft.kind, created_at: toSeconds(now), tags, content: draft.content ?? "" };
  if (!encrypt) return event;
  const isClear = ([name = ""]: Tag): boolean => CLEAR_TAGS.has(name);
  const content = await encrypt(JSON.stringify(tags.filter((tag) => !isClear(tag))));
  // NIP-90 shows a bare `encrypted` tag, but other OpenAgents pools recognise only one that has a value.
  return { ...event, tags: [...tags.filter(isClear), ["encrypted", "true"]], content };
}

/** Returns why the draft must not be signed for this provider, or undefined if it may be. */
export function checkDraft(draft: RequestDraft, provider?: string): string | undefined {
  if (!isRequestKind(draft.kind)) {
    return `Kind ${draft.kind} is not a job request (${FIRST_REQUEST} to ${LAST_REQUEST}), so it is not signed.`;
  }
  if (provider && tagValues(draft.tags, "p").some((pubkey) => pubkey.toLowerCase() !== provider)) {
    return `The request names a key other than its provider's in a "p" tag, so it is not signed.`;
  }
  return undefined;
}

function checkEncryption(draft: RequestDraft, { provider, encrypt }: RequestEventOptions): string | undefined {
  if (!encrypt) return isEncrypted(draft) ? "The request is marked as encrypted. Turn encryption on." : undefined;
  if (!provider) return "A request is encrypted for one provider. Name it.";
  return draft.content ? "A request that has a content cannot be encrypted: its secret tags go there." : undefined;
}
