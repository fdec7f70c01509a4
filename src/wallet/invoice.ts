import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import { decode } from "light-bolt11-decoder";
import { SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { fieldsOf } from "../base/json.js";
import { isHex32 } from "../nostr/event.js";
import type { Invoice } from "./wallet.js";

/** The most characters that fit a QR code, which is also the most that LND accepts. */
const MAX_LENGTH = 7089;
const DEFAULT_EXPIRY_SECONDS = 3600;

class InvoiceError extends Error {
  override readonly name = "InvoiceError";
}

/** Returns a pasted invoice or Lightning address in lower case, without spaces around it or a `lightning:` prefix. */
export function plainForm(text: string): string {
  return text
    .trim()
    .toLowerCase()
    .replace(/^lightning:(\/\/)?/, "");
}

/** Decodes an invoice, which must have an amount. Its signature is not checked: the wallet that pays it does that. */
export function readInvoice(text: string): Invoice {
  const bolt11 = plainForm(text);
  const sections = sectionsOf(bolt11);
  const all = (name: string): unknown[] => sections.filter((one) => one.name === name).map(({ value }) => value);

  // If there were two hashes, we might record one while the wallet pays the other.
  const [hash, ...otherHashes] = all("payment_hash").filter(isHex32);
  if (!hash || otherHashes.length > 0) throw new InvoiceError("The invoice must have exactly one payment hash.");
  const msats = Number(all("amount")[0] ?? 0);
  if (msats === 0) throw new InvoiceError("The invoice names no amount. Ask for one that does.");
  if (!Number.isSafeInteger(msats)) throw new InvoiceError("The invoice's amount is too large to count exactly.");
  const createdAt = Number(all("timestamp")[0]) * SECOND;
  const expiresAt = createdAt + Number(all("expiry")[0] ?? DEFAULT_EXPIRY_SECONDS) * SECOND;
  if (Number.isNaN(new Date(expiresAt).getTime())) throw new InvoiceError("The invoice's expiry is not a date.");
  const description = all("description").find((value) => typeof value === "string");
  return {
    bolt11,
    hash,
    msats,
    createdAt,
    expiresAt,
    description,
    descriptionHash: all("description_hash").find(isHex32),
  };
}

/** The fee, in millisats, of the most expensive of the last hops that an invoice suggests for reaching its payee. */
export function routeHintFee({ bolt11, msats }: Invoice): number {
  const hopFee = (hop: unknown): number => {
    const { fee_base_msat: base, fee_proportional_millionths: rate } = fieldsOf(hop);
    return Number(base) + Math.ceil((msats * Number(rate)) / 1_000_000);
  };
  const routes = sectionsOf(bolt11).flatMap(({ name, value }) =>
    name === "route_hint" && Array.isArray(value) ? [value] : [],
  );
  // A hop that is cut short has no numbers.
  const fees = routes.map((hops) => hops.reduce((sum: number, hop) => sum + hopFee(hop), 0));
  return fees.some(Number.isNaN) ? Number.POSITIVE_INFINITY : Math.max(0, ...fees);
}

/** The hash by which an invoice commits to a description that it does not hold. */
export function hashOfDescription(description: string): string {
  return bytesToHex(sha256(utf8ToBytes(description)));
}

function sectionsOf(bolt11: string): { name: string; value?: unknown }[] {
  if (bolt11.length > MAX_LENGTH) {
    throw new InvoiceError(`The invoice has ${bolt11.length} characters; the limit is ${MAX_LENGTH}.`);
  }
  if (!/^ln(bc|tb|sb)/.test(bolt11)) {
    throw new InvoiceError("This is not a BOLT 11 invoice, which starts with lnbc (or lntb, on a test network).");
  }
  try {
    return decode(bolt11).sections;
  } catch (error) {
    // The message about a checksum repeats the whole invoice.
    const cause = /checksum/i.test(messageOf(error)) ? "its checksum is wrong" : messageOf(error).slice(0, 80);
    throw new InvoiceError(`The invoice is damaged or cut short: ${cause}.`);
  }
}
