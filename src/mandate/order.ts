import { z } from "zod";
import * as field from "../nostr/fields.js";

/** An order is a Nostr event so that it can be signed. It goes only to the policy, and its kind is ephemeral. */
export const ORDER_KIND = 21068;

export const ORDER = z.strictObject({
  proposal: field.eventRef,
  /** Without it, the order asks only for the statement. */
  pay: z
    .strictObject({
      /** A provider's key in hex, or an L402 endpoint's URL. */
      payee: z.string(),
      /** The most to pay, in millisats. */
      amountIn: z.int().min(0),
      /** For a job: the id of the event in which its provider asks to be paid. */
      demand: field.eventRef.optional(),
    })
    .optional(),
});

export type PolicyOrder = z.output<typeof ORDER>;
export type PayOrder = NonNullable<PolicyOrder["pay"]>;

/** What a payment bought: a job, by its request's id, or an L402 token. */
export interface Entitlement {
  job?: string;
  token?: string;
}

export interface MandateReceipt extends Entitlement {
  payee: string;
  hash: string;
  /** Without the fee. */
  msats: number;
  preimage?: string;
}

/** What a mandate has spent and has left, in millisats with fees, and its payments. */
export interface MandateStatement {
  spent: number;
  left: number;
  receipts: MandateReceipt[];
}
