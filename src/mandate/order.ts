import { z } from "zod";
import { SECOND } from "../base/clock.js";
import type { NostrEvent } from "../nostr/event.js";
import * as field from "../nostr/fields.js";
import type { VoteCount } from "./polls.js";

const REPORT_TIMEOUT = 30 * SECOND;

/** An order is a Nostr event so that it can be signed. It goes only to the policy, and its kind is ephemeral. */
export const ORDER_KIND = 21068;

export const ORDER = z.strictObject({
  proposal: field.eventRef,
  /** Without it, nothing is paid. */
  pay: z
    .strictObject({
      /** A provider's key in hex, or an L402 endpoint's URL. */
      payee: z.string(),
      /** The most to pay, in millisats. */
      amountIn: z.int().min(0),
      /** The plan's `minOut`. The policy stores it, so that a later run judges the result as this one would. */
      minOut: z.number().optional(),
      /** For a job: the id of the event in which its provider asks to be paid. */
      demand: field.eventRef.optional(),
    })
    .optional(),
  /** A request for one of the mandate's jobs, for the policy to sign. */
  request: z
    .strictObject({ kind: z.int(), created_at: z.int(), tags: z.array(z.array(z.string())), content: z.string() })
    .optional(),
  /** Asks the policy to claim back what was paid for this job. */
  refund: field.eventRef.optional(),
});

export type PolicyOrder = z.output<typeof ORDER>;
export type PayOrder = NonNullable<PolicyOrder["pay"]>;

/** What a payment bought: a job, by its request's id, or an L402 token. */
export interface Entitlement {
  job?: string;
  token?: string;
  /** The fewest bytes of result that were planned for. */
  minOut?: number;
  /**
   * Whether the policy signed the job's request. Under version 0.1.0 the agent did.
   * @internal
   */
  signedByPolicy?: boolean;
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
  /**
   * An order's `request`, signed.
   * @internal
   */
  request?: NostrEvent;
  /**
   * The invoice for an order's `refund`, if the agent signed that job's request and so must sign the claim.
   * @internal
   */
  refundTo?: string;
}

/** The policy's count of a mandate's vote, whether its job is paid, and what it has spent in millisats with fees. */
export interface MandateReport {
  tally: VoteCount;
  executed: boolean;
  spent: number;
  payments: Pick<MandateReceipt, "payee" | "msats" | "hash">[];
}

/** Asks the policy about a mandate. Returns undefined if the policy gives no report. */
export async function fetchReport(policyUrl: string, id: string): Promise<MandateReport | undefined> {
  const request = { signal: AbortSignal.timeout(REPORT_TIMEOUT) };
  const response = await fetch(new URL(`/mandates/${id}`, policyUrl), request).catch(() => undefined);
  return response?.ok ? ((await response.json()) as MandateReport) : undefined;
}
