// Zod schemas for the values that an agent's options and actions take.
import { z } from "zod";
import { decodeNip19, parsedAs } from "../../nostr/fields.js";
import { relayUrl } from "../../relay-client/url.js";
import { REPOSITORY } from "./kinds.js";

export { describeIssues, eventRef, parsedAs, pubkey } from "../../nostr/fields.js";

export const relay = parsedAs({ allowed: "a ws:// or wss:// address", parse: relayUrl });
export const groupId = z.string().regex(/^[^\s\0]{1,256}$/, "must be a group's id, with no spaces");
/** Most relays take events of up to 64 KiB, and wrapping a direct message nearly doubles it. */
export const messageText = textUpTo(30_000);

export const repository = parsedAs({
  allowed: `a repository's address: ${REPOSITORY}:<owner in hex>:<id>, or an naddr`,
  parse(value) {
    const code = decodeNip19(value);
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
