import { randomBytes, randomUUID } from "node:crypto";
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
}

const schnorr = await fastestSchnorr();
const customers: Identity[] = [];

export const HAS_NATIVE_SIGNATURES = schnorr.name.includes("native");

/** Signs new requests for an echo runner, from each customer in turn. */
export function signRequests(count: number, runner = "echo"): SignedRequest[] {
  // @welshman/dvm subscribes from the nearest whole second, which may be in the future.
  const created_at = toSeconds(Date.now()) + 1;
  return Array.from({ length: count }, (_, index) => {
    customers[index % CUSTOMERS] ??= new Identity(randomBytes(32), schnorr);
    const input = randomUUID();
    const tags = [
      ["param", "run-on", runner],
      ["i", input, "text"],
    ];
    const event = (customers[index % CUSTOMERS] as Identity).sign({
      kind: GENERIC_REQUEST,
      created_at,
      tags,
      content: "",
    });
    return { id: event.id, input, json: JSON.stringify(event) };
  });
}
