import type { RequestDraft } from "../nip90/request-event.js";
import type { EncryptionScheme } from "../nostr/scheme.js";
import type { CallOptions } from "./options.js";
import type { Signer } from "./signer.js";

/** What is known of a provider's encryption. */
export interface ProviderEncryption {
  /** The schemes that it announces, best first. */
  encryption?: readonly EncryptionScheme[];
  /** Whether it announces actions, as OpenAgents' pools do. Those announce no scheme, and ignore NIP-44. */
  isPool: boolean;
}

/**
 * Chooses how to encrypt a request: `false` for not at all, and `true` for whatever the signer has. By default, a
 * request is encrypted whenever both sides can do so.
 */
export function chooseEncryption(
  wanted: CallOptions["encrypt"],
  { encryption = [], isPool }: ProviderEncryption,
  signer: Signer,
): EncryptionScheme | boolean {
  if (wanted === false || typeof wanted === "string") return wanted;
  const shared = encryption.find((scheme) => signer[scheme]);
  if (wanted === undefined) return shared ?? false;
  return shared ?? (isPool && signer.nip04 ? "nip04" : true);
}

/** NIP-90 puts an encrypted request's tags in its content, so a request that has a content of its own cannot be one. */
export function canBeEncrypted({ content }: RequestDraft): boolean {
  return !content;
}
