import { toSeconds } from "../base/clock.js";
import { JobError } from "../base/errors.js";
import { type EventTemplate, type Tag, tagValues } from "../nostr/event.js";
import { FIRST_REQUEST, isRequestKind, LAST_REQUEST } from "./kinds.js";
import { isEncrypted } from "./request.js";

/** What relays and pools read before they decrypt. A template may put a secret into any other tag. */
const CLEAR_TAGS = new Set(["p", "expiration", "relays", "bid", "nonce", "d", "userid", "min-workers"]);

/** A request before it is dated and addressed. */
export interface RequestDraft {
  kind: number;
  tags: Tag[];
  content?: string;
}

export interface RequestEventOptions {
  /** Without one, any provider may answer. */
  provider?: string;
  now: number;
  /** Random, so that two like orders within a second are two jobs. */
  nonce: string;
  /** The customer's own, such as `relays` and `expiration`. They replace the draft's tags of the same names. */
  tags?: Tag[];
  /** Encrypts a text for the provider. With it the request is an encrypted one. */
  encrypt?(text: string): string | Promise<string>;
}

/** The event to sign for a draft, which a stranger may have written. Throws a JobError if it must not be signed. */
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
  // Existing pools miss the bare tag that NIP-90 shows.
  return { ...event, tags: [...tags.filter(isClear), ["encrypted", "true"]], content };
}

/** Why the draft must not be signed for this provider, if it must not. */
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
