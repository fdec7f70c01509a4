import { AddressGuard, isPublicAddress } from "../base/address-guard.js";
import { type Clock, systemClock } from "../base/clock.js";
import { guardedFetch } from "../base/guarded-fetch.js";
import { isLoopback } from "../base/settings/formats.js";
import type { Bytes } from "../files/bytes.js";
import type { NostrEvent } from "../nostr/event.js";
import { Identity } from "../nostr/identity.js";
import type { EncryptionScheme } from "../nostr/scheme.js";
import { verifyEvent } from "../nostr/schnorr.js";
import { dialTrusted } from "../relay-client/dial.js";
import type { ConnectionOptions } from "../relay-client/relay-connection.js";
import type { Dial } from "../relay-client/socket.js";
import type { LnurlFetch } from "../wallet/lightning-address.js";
import { parseNwc } from "../wallet/nwc-url.js";
import { NwcWallet } from "../wallet/nwc-wallet.js";
import type { Wallet } from "../wallet/wallet.js";
import type { Cipher, Signer } from "./signer.js";

/** What the client needs that differs between Node and browsers. */
export interface Platform {
  clock: Clock;
  dial: Dial;
  /** For the addresses that providers name. */
  fetch: LnurlFetch;
  /** Returns the fetch for a provider's files. It refuses private addresses, and loopback unless that is allowed. */
  fileFetch(allowLoopback: boolean): typeof fetch;
  /** Returns an upload's content in a form that fetch can send. */
  requestBody(bytes: Bytes): Promise<Bytes | Blob>;
  verify(event: NostrEvent): boolean;
  signer(secretKey: Uint8Array): Signer;
  nwcWallet(url: string, options: ConnectionOptions): Wallet;
}

const publicFetch = guardedFetch(new AddressGuard());
const localFetch = guardedFetch(new AddressGuard({ isPublic: (ip) => isLoopback(ip) || isPublicAddress(ip) }));

/**
 * The implementation for Node. Through the `browser` field of package.json, bundlers use platform.browser.ts instead.
 */
export const platform: Platform = {
  clock: systemClock,
  dial: dialTrusted,
  fetch: publicFetch,
  fileFetch: (allowLoopback) => (allowLoopback ? localFetch : publicFetch),
  requestBody: async (bytes) => bytes,
  verify: verifyEvent,
  nwcWallet: (url, options) => new NwcWallet(parseNwc(url), options),
  signer(secretKey) {
    const identity = new Identity(secretKey);
    const cipher = (scheme: EncryptionScheme): Cipher => ({
      encrypt: async (peer, text) => identity.encrypt(peer, text, scheme),
      decrypt: async (peer, ciphertext) => identity.decrypt(peer, ciphertext),
    });
    return {
      getPublicKey: async () => identity.pubkey,
      signEvent: async (event) => identity.sign(identity.hash(event)),
      nip04: cipher("nip04"),
      nip44: cipher("nip44"),
    };
  },
};
