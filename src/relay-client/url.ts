/** An address is part of an index in the outbox, and PostgreSQL limits the size of index entries. */
const MAX_LENGTH = 512;

/** Normalizes a relay's address. Returns undefined if the text is not a ws:// or wss:// address. */
export function relayUrl(text: string): string | undefined {
  const address = text.trim();
  if (!/^wss?:\/\/[^\s/\\]\S*$/i.test(address) || !URL.canParse(address)) return undefined;
  const { protocol, username, password, host, pathname, search } = new URL(address);
  // A relay's address is logged and published, so it must hold no password.
  if (username || password) return undefined;
  const path = pathname.split("/").filter(Boolean);
  const url = `${protocol}//${[host, ...path].join("/")}${search}`;
  return url.length <= MAX_LENGTH ? url : undefined;
}

/** Strips a relay's address of its query, where a paid relay may keep a key. */
export function relayLabel(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname.replace(/\/$/, "");
}

/** Whether a relay's address may be published as it is. One with a query may not, since that can hold a key. */
export function isPublishable(url: string): boolean {
  return !url.includes("?");
}

/**
 * Returns the `relays` tag of a request that is sent to these relays. If one of them cannot be published, it names none,
 * so that a provider answers on the relay where it found the request. Naming the others would make delivery depend on
 * those alone.
 */
export function relaysTag(urls: readonly string[], limit: number): string[] {
  return ["relays", ...(urls.every(isPublishable) ? urls.slice(0, limit) : [])];
}
