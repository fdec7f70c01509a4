/** Strips a relay's URL of its password and query, where a paid relay may keep a key. */
export function relayLabel(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname.replace(/\/$/, "");
}

/** Strips every relay's URL in a text in the same way. */
export function withRelayLabels(text: string): string {
  return text.replace(/\bwss?:\/\/\S+/g, (url) => (URL.canParse(url) && /[?@]/.test(url) ? relayLabel(url) : url));
}
