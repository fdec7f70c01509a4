import { decode } from "nostr-tools/nip19";
import { bytesToHex, hexToBytes } from "nostr-tools/utils";

const CURVE_ORDER = 0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141n;

/** Converts hex or an npub to a public key in hex. Returns `undefined` for anything else. */
export function toPublicKey(text: string): string | undefined {
  return hexOf(text, "npub");
}

/** Converts bytes, hex or an nsec to a secret key. Returns `undefined` for anything else. */
export function toSecretKey(key: string | Uint8Array): Uint8Array | undefined {
  const hex = hexOf(key instanceof Uint8Array ? bytesToHex(key) : key, "nsec");
  return hex && BigInt(`0x${hex}`) > 0n && BigInt(`0x${hex}`) < CURVE_ORDER ? hexToBytes(hex) : undefined;
}

function hexOf(text: string, prefix: "npub" | "nsec"): string | undefined {
  try {
    const bare = text.trim().toLowerCase();
    const data = bare.startsWith(`${prefix}1`) ? decode(bare).data : bare;
    const hex = data instanceof Uint8Array ? bytesToHex(data) : data;
    return typeof hex === "string" && /^[0-9a-f]{64}$/.test(hex) ? hex : undefined;
  } catch {
    return undefined; // The error would quote the key.
  }
}
