import { decode } from "nostr-tools/nip19";
import { z } from "zod";
import type { Format } from "../../base/settings/environment.js";
import { publicKey } from "../../base/settings/formats.js";
import { isHex32 } from "../../nostr/event.js";
import { relayUrl } from "../../relay-client/url.js";
import { REPOSITORY } from "./kinds.js";

/** A text, read as a setting of this format is. The fault never quotes it, since it may be a secret. */
export function parsedAs<Value>({ allowed, parse }: Format<Value>): z.ZodType<Value, string> {
  return z
    .string()
    .describe(allowed)
    .transform((text, context) => {
      const value = parse(text.trim());
      if (value === undefined) context.addIssue(`must be ${allowed}`);
      return value ?? z.NEVER;
    });
}

export const pubkey = parsedAs(publicKey);
export const relay = parsedAs({ allowed: "a ws:// or wss:// address", parse: relayUrl });
export const groupId = z.string().regex(/^[^\s\0]{1,256}$/, "must be a group's id, with no spaces");
/** Most relays take events of up to 64 KiB, and wrapping a direct message nearly doubles it. */
export const text = textUpTo(30_000);

export const eventRef = parsedAs({
  allowed: "an event's id: 64 hexadecimal characters, a note or an nevent",
  parse(value) {
    const code = decoded(value);
    const id = code?.type === "nevent" ? code.data.id : code?.type === "note" ? code.data : value.toLowerCase();
    return isHex32(id) ? id : undefined;
  },
});

export const repository = parsedAs({
  allowed: `a repository's address: ${REPOSITORY}:<owner in hex>:<id>, or an naddr`,
  parse(value) {
    const code = decoded(value);
    const address = code?.type === "naddr" ? `${code.data.kind}:${code.data.pubkey}:${code.data.identifier}` : value;
    return /^30617:[0-9a-f]{64}:./.test(address) ? address : undefined;
  },
});

export function textUpTo(bytes: number): z.ZodString {
  return z
    .string()
    .min(1)
    .refine((value) => Buffer.byteLength(value) <= bytes, `may have ${bytes} bytes`);
}

export function withoutHash(topic: string): string {
  return topic.replace(/^#/, "");
}

export function describeIssues({ issues }: z.ZodError): string {
  return issues.map(({ path, message }) => `${[path.join("."), message].filter(Boolean).join(": ")}.`).join(" ");
}

function decoded(value: string): ReturnType<typeof decode> | undefined {
  try {
    return decode(value.replace(/^nostr:/, ""));
  } catch {
    return undefined;
  }
}
