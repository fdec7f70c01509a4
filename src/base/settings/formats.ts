import { isIP } from "node:net";
import { toPublicKey, toSecretKey } from "../keys.js";
import type { Format } from "./environment.js";

export const text: Format<string> = { allowed: "a text", parse: (value) => value };

export const secretText: Format<string> = { ...text, secret: true };

export const flag: Format<boolean> = {
  allowed: "true or false",
  parse: (value) => (/^(true|yes|on|1)$/i.test(value) ? true : /^(false|no|off|0)$/i.test(value) ? false : undefined),
};

export function oneOf<const Value extends string>(values: readonly Value[]): Format<Value> {
  return {
    allowed: `one of ${values.join(", ")}`,
    parse: (value) => values.find((one) => one === value.toLowerCase()),
  };
}

export function wholeNumber(least: number, most: number): Format<number> {
  return {
    allowed: `a whole number from ${least} to ${most}`,
    parse: (value) =>
      /^\d+$/.test(value) && Number(value) >= least && Number(value) <= most ? Number(value) : undefined,
  };
}

export const anyWholeNumber = wholeNumber(0, Number.MAX_SAFE_INTEGER);

/** A list whose items are separated by commas or spaces. A trailing comma is ignored. */
export function listOf<Value>({ allowed, secret, parse }: Format<Value>): Format<Value[]> {
  return {
    allowed: `a comma-separated list, each item ${allowed}`,
    secret,
    parse(value) {
      const items = value
        .split(/[\s,]+/)
        .filter(Boolean)
        .map(parse);
      return items.length > 0 && items.every((item) => item !== undefined) ? [...new Set(items)] : undefined;
    },
  };
}

export const host: Format<string> = {
  allowed: "a host name or an IP address, with no scheme and no port",
  parse(value) {
    const bare = value.toLowerCase().replace(/^\[(.*)\]$/, "$1");
    return isIP(bare) !== 0 || /^[\w-]+(\.[\w-]+)*\.?$/.test(bare) ? bare : undefined;
  },
};

export function isLoopback(name: string): boolean {
  return name === "localhost" || name === "::1" || (isIP(name) === 4 && name.startsWith("127."));
}

export function hostAndPort(name: string, port: number): string {
  return isIP(name) === 6 ? `[${name}]:${port}` : `${name}:${port}`;
}

export const secretKey: Format<Uint8Array> = {
  allowed: "a secret key: 64 hexadecimal characters, or an nsec",
  secret: true,
  parse: toSecretKey,
};

export const publicKey: Format<string> = {
  allowed: "a public key: 64 hexadecimal characters, or an npub",
  // A secret key is easily pasted in its place.
  secret: true,
  parse: toPublicKey,
};

export const httpUrl: Format<string> = {
  allowed: "an http:// or https:// URL with no user name or password",
  // A URL's path or query often holds a secret.
  secret: true,
  parse(value) {
    const url = /^https?:\/\/\S+$/i.test(value) && URL.canParse(value) ? new URL(value) : undefined;
    return url && !url.username && !url.password ? url.href : undefined;
  },
};

export const databaseUrl: Format<string> = {
  allowed: "a postgres:// URL, or empty for SQLite in DATA_DIR",
  secret: true,
  parse: (value) => (/^postgres(ql)?:\/\//i.test(value) ? value : undefined),
};
