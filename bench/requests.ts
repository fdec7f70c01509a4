import { randomBytes, randomInt, randomUUID } from "node:crypto";
import { toSeconds } from "../src/base/clock.js";
import { GENERIC_REQUEST } from "../src/nip90/kinds.js";
import { Identity } from "../src/nostr/identity.js";
import { fastestSchnorr } from "../src/nostr/native-schnorr.js";

/** Enough customers that none comes near the pool's rate limit per customer. */
const CUSTOMERS = 1000;

export interface SignedRequest {
  id: string;
  input: string;
  json: string;
  /** The kind of the event, if it is not a NIP-90 request. */
  kind?: number;
  /** Set if the request is encrypted. Decrypts its result. */
  decrypt?(content: string): string;
}

export interface RequestOptions {
  /** How many characters each input has, at least. */
  size?: number;
  /** The key of a provider. Each request is then encrypted for it, from a new key. */
  encryptFor?: string;
}

const schnorr = await fastestSchnorr();
const customers: Identity[] = [];

export const HAS_NATIVE_SIGNATURES = schnorr.name.includes("native");

const PROSE = Array.from({ length: 50_000 }, (_, index) => {
  const word = randomInt(36 ** randomInt(1, 9)).toString(36);
  return index % 15 === 0 ? `"${word}".\n` : `${word} `;
}).join("");

/** Returns a text that no other call returns. A long one has words, quotes and line ends, which JSON must escape. */
export function uniqueText(size = 0): string {
  const id = randomUUID();
  const start = randomInt(PROSE.length - size);
  return id + PROSE.slice(start, start + Math.max(0, size - id.length));
}

/** Signs new requests for an echo runner, from each customer in turn. */
export function signRequests(
  count: number,
  runner = "echo",
  { size, encryptFor }: RequestOptions = {},
): SignedRequest[] {
  // @welshman/dvm subscribes from the nearest whole second, which may be in the future.
  const common = { kind: GENERIC_REQUEST, created_at: toSeconds(Date.now()) + 1 };
  return Array.from({ length: count }, (_, index) => {
    const input = uniqueText(size);
    const tags = [
      ["param", "run-on", runner],
      ["i", input, "text"],
    ];
    if (!encryptFor) {
      customers[index % CUSTOMERS] ??= new Identity(randomBytes(32), schnorr);
      const event = (customers[index % CUSTOMERS] as Identity).sign({ ...common, tags, content: "" });
      return { id: event.id, input, json: JSON.stringify(event) };
    }
    const customer = new Identity(randomBytes(32), schnorr);
    const content = customer.encrypt(encryptFor, JSON.stringify(tags), "nip44");
    const event = customer.sign({ ...common, tags: [["p", encryptFor], ["encrypted"]], content });
    return { id: event.id, input, json: JSON.stringify(event), decrypt: (text) => customer.decrypt(encryptFor, text) };
  });
}
