/** An address is a key in the outbox, and PostgreSQL indexes no long one. */
const MAX_LENGTH = 512;

/** The one way to write a relay's address, or undefined if the text is not a ws:// or wss:// address. */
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
