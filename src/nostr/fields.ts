import { decode } from "nostr-tools/nip19";
import { z } from "zod";
import type { Format } from "../base/settings/environment.js";
import { publicKey } from "../base/settings/formats.js";
import { isHex32 } from "./event.js";

/** A zod schema that parses a text in a setting's format. Its error never quotes the text, which may be a secret. */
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

export const eventRef = parsedAs({
  allowed: "an event's id: 64 hexadecimal characters, a note or an nevent",
  parse(value) {
    const code = decodeNip19(value);
    const id = code?.type === "nevent" ? code.data.id : code?.type === "note" ? code.data : value.toLowerCase();
    return isHex32(id) ? id : undefined;
  },
});

/** A schema's errors as sentences, each with the path of its field. */
export function describeIssues({ issues }: z.ZodError): string {
  return issues.map(({ path, message }) => `${[path.join("."), message].filter(Boolean).join(": ")}.`).join(" ");
}

/** Decodes a NIP-19 code, with or without `nostr:`. Returns nothing for any other text. */
export function decodeNip19(value: string): ReturnType<typeof decode> | undefined {
  try {
    return decode(value.replace(/^nostr:/, ""));
  } catch {
    return undefined;
  }
}
