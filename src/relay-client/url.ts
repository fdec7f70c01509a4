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
