/**
 * Returns the connection strings that give a URL's `sslmode` the meaning that it has for psql: the one to try first and,
 * for a mode in which TLS is optional, one for a server that has none. By itself, `pg` takes every mode for `verify-full`.
 */
export function connectionStringsFor(url: string): { first: string; withoutTls?: string } {
  const mode = /[?&]sslmode=([\w-]+)/.exec(url)?.[1];
  // `no-verify` is pg's own, and would be verified under libpq's rules.
  if (!mode || mode === "no-verify") return { first: url };
  // The last of a repeated parameter counts.
  const withMode = (sslmode: string): string => `${url}&uselibpqcompat=true&sslmode=${sslmode}`;
  if (mode !== "prefer" && mode !== "allow") return { first: withMode(mode) };
  return { first: withMode("prefer"), withoutTls: withMode("disable") };
}
