import { hash as digest } from "node:crypto";
import { bech32 } from "@scure/base";
import { signRecoverable } from "tiny-secp256k1";
import { SECOND, toSeconds } from "../../base/clock.js";
import type { Invoice } from "../../wallet/wallet.js";

/** The type numbers of BOLT 11's tagged fields. */
const TYPES = { hash: 1, features: 5, expiry: 6, description: 13, secret: 16, descriptionHash: 23 };
/** The feature bits that make var_onion_optin and payment_secret required. */
const FEATURES = 2 ** 8 + 2 ** 14;
const TIMESTAMP_WORDS = 7;
export const MAX_DESCRIPTION_BYTES = 639;

/** Writes and signs a BOLT 11 invoice for regtest, a network whose coins are worth nothing. */
export function encodeInvoice(terms: Omit<Invoice, "bolt11">, nodeKey: Uint8Array): string {
  const { hash, msats, createdAt, expiresAt, description = "", descriptionHash } = terms;
  const prefix = `lnbcrt${amountOf(msats)}`;
  const words = [
    ...wordsOf(toSeconds(createdAt), TIMESTAMP_WORDS),
    ...field(TYPES.hash, bech32.toWords(Buffer.from(hash, "hex"))),
    ...field(TYPES.secret, bech32.toWords(digest("sha256", Buffer.concat([nodeKey, Buffer.from(hash)]), "buffer"))),
    ...(descriptionHash
      ? field(TYPES.descriptionHash, bech32.toWords(Buffer.from(descriptionHash, "hex")))
      : field(TYPES.description, bech32.toWords(Buffer.from(description)))),
    ...field(TYPES.expiry, wordsOf((expiresAt - createdAt) / SECOND)),
    ...field(TYPES.features, wordsOf(FEATURES)),
  ];
  // The signed data is padded with zeros to a whole byte. Eight words always make five bytes.
  const padded = bech32.fromWords([...words, ...Array<number>((8 - (words.length % 8)) % 8).fill(0)]);
  const signed = Buffer.concat([Buffer.from(prefix), padded.subarray(0, Math.ceil((words.length * 5) / 8))]);
  const { signature, recoveryId } = signRecoverable(digest("sha256", signed, "buffer"), nodeKey);
  return bech32.encode(prefix, [...words, ...bech32.toWords(Uint8Array.of(...signature, recoveryId))], false);
}

function amountOf(msats: number): string {
  const units = Object.entries({ m: 100_000_000, u: 100_000, n: 100 });
  const [unit, size] = units.find(([, size]) => msats % size === 0) ?? [];
  return size ? `${msats / size}${unit}` : `${msats}0p`;
}

function field(type: number, words: number[]): number[] {
  return [type, ...wordsOf(words.length, 2), ...words];
}

function wordsOf(number: number, length = 0): number[] {
  return [...number.toString(32).padStart(length, "0")].map((digit) => Number.parseInt(digit, 32));
}
