import { isXOnlyPoint } from "tiny-secp256k1";
import { SetupError } from "../base/errors.js";
import { secretKey } from "../base/settings/formats.js";
import { Identity } from "../nostr/identity.js";
import { relayUrl } from "../relay-client/url.js";

const MAX_RELAYS = 5;
const FORM = "nostr+walletconnect://<wallet's key>?relay=wss://…&secret=…";

/** A Nostr Wallet Connect URL, read. The secret cannot be got back from it, so it is safe to log. */
export interface NwcConnection {
  walletPubkey: string;
  relays: string[];
  identity: Identity;
  /** The wallet's Lightning address. */
  lud16?: string;
}

/** No error shows any part of the text, as a slip of the hand can put the secret anywhere in it. */
export function parseNwc(text: string, name = "NWC"): NwcConnection {
  const fault = (what: string): SetupError =>
    new SetupError(`${name} ${what}. Copy the whole connection URL from your wallet, in quotes: ${FORM}`);
  const bare = text.trim().replace(/^(["'])(.*)\1$/, "$2");
  const [, key, query] = /^nostr\+?walletconnect:(?:\/\/)?([^/?]*)\/?(?:\?(.*))?$/i.exec(bare) ?? [];
  if (key === undefined) throw fault("is not a Nostr Wallet Connect URL");
  const parameters = new URLSearchParams(query?.replaceAll("&amp;", "&"));

  const named = parameters.getAll("relay").map(relayUrl);
  if (named.length === 0) throw fault("names no relay");
  if (named.length > MAX_RELAYS) throw fault(`names more than ${MAX_RELAYS} relays`);
  if (!named.every((url) => url !== undefined)) throw fault("names a relay that is not a ws:// or wss:// address");

  const secret = parameters.get("secret")?.trim().toLowerCase();
  if (!secret) throw fault("has no secret (a shell cuts an unquoted URL at the &)");
  const secretBytes = /^[0-9a-f]{64}$/.test(secret) ? secretKey.parse(secret) : undefined;
  if (!secretBytes) throw fault("has a secret that is not a key of 64 hexadecimal characters");
  // A relay's address is logged.
  if (named.some((url) => url.toLowerCase().includes(secret))) throw fault("has its secret in a relay's address");

  const walletPubkey = key.toLowerCase();
  if (!/^[0-9a-f]{64}$/.test(walletPubkey) || !isXOnlyPoint(Buffer.from(walletPubkey, "hex"))) {
    throw fault("does not start with the wallet's public key, of 64 hexadecimal characters");
  }
  const lud16 = parameters.get("lud16") ?? undefined;
  return { walletPubkey, relays: [...new Set(named)], identity: new Identity(secretBytes), lud16 };
}
