import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { SECOND } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { parseFields } from "../base/json.js";
import type { RequestDraft } from "../nip90/request-event.js";
import { type NostrEvent, tagValue } from "../nostr/event.js";
import * as field from "../nostr/fields.js";
import {
  describeSeller,
  PURCHASE,
  type Purchase,
  type PurchaseTerms,
  payeeOf,
  SELLER,
  type Seller,
} from "./purchase.js";

export const POLL = 1068;
export const BALLOT = 1018;

const MAX_VOTERS = 100;
const MAX_SELLERS = 8;
/** The poll holds the terms twice, and most relays take 64 KiB. */
const MAX_BYTES = 16_000;

/** A time in milliseconds, rounded down to whole seconds as Nostr's times are. */
const time = z
  .int()
  .min(0)
  .max(Date.UTC(9999, 0))
  .overwrite((value) => value - (value % SECOND));

const TERMS = z
  .strictObject({
    title: z
      .string()
      .trim()
      .regex(/^[^\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]{1,200}$/u, "must be one line of 1 to 200 characters"),
    agent: field.pubkey,
    job: PURCHASE,
    sellers: z.array(SELLER).max(MAX_SELLERS).default([]),
    cap: z.int().min(1),
    voters: z
      .array(field.pubkey)
      .min(1)
      .max(MAX_VOTERS)
      .overwrite((keys) => [...new Set(keys)].sort()),
    quorum: z.int().min(1).optional(),
    sealed: z.boolean().default(false),
    endsAt: time,
    deadline: time,
  })
  .transform(({ quorum, ...terms }) => ({ ...terms, quorum: quorum ?? majorityOf(terms.voters) }));

/**
 * What a proposal asks the voters to approve.
 *
 * @example
 * ```ts
 * import { type MandateTerms, type Purchase } from "openagents-node/agent";
 *
 * declare const job: Purchase;
 * const terms: MandateTerms = {
 *   title: "Keywords for the newsletter",
 *   agent: "npub1…",
 *   job,
 *   cap: 5000,
 *   voters: ["npub1…"],
 *   endsAt: Date.now() + 3_600_000,
 *   deadline: Date.now() + 7_200_000,
 * };
 * ```
 */
export interface MandateTerms {
  /** What the voters read first: one line of up to 200 characters. */
  title: string;
  /** The public key of the agent. The policy accepts only orders that it signed. */
  agent: string;
  /** The job to buy, as `purchaseOf` returns it. */
  job: PurchaseTerms;
  /** Who may be paid for data: up to 8 jobs or L402 endpoints. */
  sellers?: (PurchaseTerms | { url: string })[];
  /** The most to spend on the job and the data together, in millisats. */
  cap: number;
  /** The public keys of up to 100 voters. */
  voters: string[];
  /** How many must vote yes. By default, more than half. */
  quorum?: number;
  /** Whether ballots are encrypted until the poll closes. */
  sealed?: boolean;
  /** When the poll closes, in milliseconds since the epoch. */
  endsAt: number;
  /** The time from which nothing more is paid, in milliseconds since the epoch. */
  deadline: number;
}

/** A proposal's checked terms. Once the proposal is approved, they are all that its agent may spend on. */
export interface Mandate extends Required<MandateTerms> {
  /** The id of the poll, which is the proposal's id. */
  id: string;
  /** The job to buy. */
  job: Purchase;
  /** Who may be paid for data. */
  sellers: Seller[];
}

type CheckedTerms = Omit<Mandate, "id">;

export function majorityOf(voters: readonly string[]): number {
  return Math.floor(voters.length / 2) + 1;
}

/** Builds the poll (NIP-88) for these terms, without its `relay` tags. Throws a SetupError if the terms are invalid. */
export function pollOf(given: MandateTerms): Required<RequestDraft> {
  const terms = check(given);
  const { title, agent, job, sellers, cap, endsAt, deadline } = terms;
  const content = [
    title,
    `May ${agent} spend up to ${cap} msats before ${new Date(deadline).toISOString()}?`,
    `Job: ${describeSeller(job)}`,
    ...sellers.map((seller) => `Data: ${describeSeller(seller)}`),
  ].join("\n");
  const tags = [
    ["option", "yes", "Yes"],
    ["option", "no", "No"],
    ["polltype", "singlechoice"],
    ["endsAt", String(endsAt / SECOND)],
    ["mandate", JSON.stringify(terms)],
  ];
  return { kind: POLL, tags, content };
}

/**
 * Reads the mandate from a poll. Voters on ordinary clients see only the question and the options, so a poll is refused
 * unless those are exactly what its terms produce.
 */
export function mandateOf({ id, tags, content }: NostrEvent): Mandate {
  const text = tagValue(tags, "mandate");
  if (!text) throw new SetupError(`The poll ${id} proposes no mandate.`);
  const terms = check(parseFields(text));
  const shown = { kind: POLL, tags: tags.filter(([name]) => name !== "relay"), content };
  if (!isDeepStrictEqual(shown, pollOf(terms))) throw new SetupError(`The poll ${id} does not ask what its terms say.`);
  return { ...terms, id };
}

function check(given: unknown): CheckedTerms {
  const { data, error } = TERMS.safeParse(given);
  const problem = data ? problemOf(data) : field.describeIssues(error);
  if (!data || problem) throw new SetupError(`The mandate's terms cannot stand. ${problem}`);
  return data;
}

function problemOf(terms: CheckedTerms): string | undefined {
  const { agent, job, sellers, voters, quorum, endsAt, deadline } = terms;
  if (quorum > voters.length) return `The quorum is ${quorum}, and only ${voters.length} may vote.`;
  if (voters.includes(agent)) return "The agent is among the voters. Give it a key of its own.";
  const price = [job, ...sellers].reduce((sum, seller) => sum + (("price" in seller && seller.price) || 0), 0);
  if (terms.cap < price) return `The cap is ${terms.cap} msats, and the announced price is ${price}.`;
  if (deadline <= endsAt) return "The deadline must come after the poll closes.";
  if (new Set([job, ...sellers].map(payeeOf)).size <= sellers.length) {
    return "A payee is named twice, and each is paid only once.";
  }
  const bytes = Buffer.byteLength(JSON.stringify(terms));
  return bytes > MAX_BYTES ? `They have ${bytes} bytes; the limit is ${MAX_BYTES}.` : undefined;
}
