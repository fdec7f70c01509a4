import { isXOnlyPoint } from "tiny-secp256k1";
import { SetupError } from "../base/errors.js";
import { secretKey } from "../base/settings/formats.js";
import { isHex32 } from "../nostr/event.js";
import { Identity } from "../nostr/identity.js";
import { relayUrl } from "../relay-client/url.js";

const MAX_RELAYS = 5;
const FORM = "nostr+walletconnect://<wallet's key>?relay=wss://…&secret=…";

/** A parsed Nostr Wallet Connect URL. The secret cannot be read back from it, so it is safe to log. */
export interface NwcConnection {
  walletPubkey: string;
  relays: string[];
  identity: Identity;
  /** The wallet's Lightning address. */
  lud16?: string;
}

/**
 * Parses a connection URL as people paste it. `name` is the setting that errors mention. No error quotes any of the
 * text, since a typing mistake can put the secret anywhere in it.
 */
export function parseNwc(text: string, name = "NWC"): NwcConnection {
  const invalid = (what: string): SetupError =>
    new SetupError(`${name} ${what}. Copy the whole connection URL from your wallet, in quotes: ${FORM}`);
  const bare = text.trim().replace(/^(["'])(.*)\1$/, "$2");
  const [, key, query] = /^nostr\+?walletconnect:(?:\/\/)?([^/?]*)\/?(?:\?(.*))?$/i.exec(bare) ?? [];
  if (key === undefined) throw invalid("is not a Nostr Wallet Connect URL");
  const parameters = new URLSearchParams(query?.replaceAll("&amp;", "&"));

  const relays = parameters.getAll("relay").map(relayUrl);
  if (relays.length === 0) throw invalid("names no relay");
  if (relays.length > MAX_RELAYS) throw invalid(`names more than ${MAX_RELAYS} relays`);
  if (!relays.every((url) => url !== undefined)) throw invalid("names a relay that is not a ws:// or wss:// address");

  const secret = parameters.get("secret")?.trim().toLowerCase();
  if (!secret) throw invalid("has no secret (a shell cuts an unquoted URL at the &)");
  const secretBytes = isHex32(secret) ? secretKey.parse(secret) : undefined;
  if (!secretBytes) throw invalid("has a secret that is not a key of 64 hexadecimal characters");
  // Relays' addresses are logged, so the secret would be too.
  if (relays.some((url) => url.toLowerCase().includes(secret))) throw invalid("has its secret in a relay's address");

  const walletPubkey = key.toLowerCase();
  if (!isHex32(walletPubkey) || !isXOnlyPoint(Buffer.from(walletPubkey, "hex"))) {
    throw invalid("does not start with the wallet's public key, of 64 hexadecimal characters");
  }
  const lud16 = parameters.get("lud16") ?? undefined;
  return { walletPubkey, relays: [...new Set(relays)], identity: new Identity(secretBytes), lud16 };
}
