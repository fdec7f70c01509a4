import { relayUrl } from "./url.js";

/**
 * Returns our own relays followed by the valid ones among those that someone else has named, each once. If more than
 * `limit` are named, none of them is used.
 */
export function withNamedRelays(own: readonly string[], named: readonly string[], limit: number): readonly string[] {
  if (named.length === 0 || named.length > limit) return own;
  return [...new Set([...own, ...named.flatMap((text) => relayUrl(text) ?? [])])];
}
