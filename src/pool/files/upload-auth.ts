import { MINUTE, SECOND } from "../../base/clock.js";
import { parseJson } from "../../base/json.js";
import { BLOSSOM_AUTH } from "../../files/blossom.js";
import { expirationOf, isHex32, type NostrEvent, tagValue, tagValues, toEvent } from "../../nostr/event.js";
import { RpcError } from "../../rpc/rpc-error.js";

/** How far ahead of our clock a customer's may be. */
const MAX_LEAD = 15 * MINUTE;

export interface UploadAuthContext {
  /** The host name of this server's public URL. */
  host: string;
  now: number;
  verify(event: NostrEvent): boolean;
}

/** Checks an upload's authorisation (BUD-11), and returns who signed it and for which hash. Throws an `RpcError`. */
export function authorizeUpload(
  headers: Headers,
  { host, now, verify }: UploadAuthContext,
): { customer: string; sha256: string } {
  const [, token = ""] = /^Nostr +(\S+)$/i.exec(headers.get("authorization") ?? "") ?? [];
  // Node decodes both base64 and base64url, and clients send both.
  const event = toEvent(parseJson(Buffer.from(token, "base64").toString()));
  if (event?.kind !== BLOSSOM_AUTH) throw refusal(`must be "Nostr", then an event of kind ${BLOSSOM_AUTH} in base64`);
  const { tags } = event;
  const [hashes, servers] = [tagValues(tags, "x"), tagValues(tags, "server")];
  const sha256 = headers.get("x-sha-256")?.toLowerCase() ?? hashes[0] ?? "";
  if (tagValue(tags, "t") !== "upload") throw refusal('needs the tag ["t", "upload"]');
  if (!isHex32(sha256) || !hashes.includes(sha256)) throw refusal("needs an x tag with the file's hash");
  if ((expirationOf(tags) ?? 0) * SECOND <= now) throw refusal("has expired, or has no expiration");
  if (event.created_at * SECOND > now + MAX_LEAD) throw refusal("is dated in the future");
  // Older clients name a server by its whole URL.
  const isUs = (server: string): boolean => server === host || URL.parse(server)?.hostname === host;
  if (servers.length > 0 && !servers.some(isUs)) throw refusal("is for another server");
  if (!verify(event)) throw refusal("has a wrong signature");
  return { customer: event.pubkey, sha256 };
}

function refusal(fault: string): RpcError {
  return new RpcError("UNAUTHENTICATED", `The authorization ${fault}.`);
}
