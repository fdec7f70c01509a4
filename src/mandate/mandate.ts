import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { SECOND } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { parseFields } from "../base/json.js";
import type { RequestDraft } from "../nip90/request-event.js";
import { type NostrEvent, tagValue } from "../nostr/event.js";
import * as field from "../nostr/fields.js";
import { describeSeller, PURCHASE, payeeOf, SELLER } from "./purchase.js";

export const POLL = 1068;
export const BALLOT = 1018;

const MAX_VOTERS = 100;
const MAX_SELLERS = 8;
/** The poll holds the terms twice, and most relays take 64 KiB. */
const MAX_BYTES = 16_000;

/** In milliseconds, cut to Nostr's whole seconds. */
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
    /** The session key: the only one whose orders count. */
    agent: field.pubkey,
    job: PURCHASE,
    /** Who may be paid for data. */
    sellers: z.array(SELLER).max(MAX_SELLERS).default([]),
    /** In millisats, for the job and the data together. */
    cap: z.int().min(1),
    voters: z
      .array(field.pubkey)
      .min(1)
      .max(MAX_VOTERS)
      .overwrite((keys) => [...new Set(keys)].sort()),
    /** How many must vote yes. By default, more than half. */
    quorum: z.int().min(1).optional(),
    /** Nobody can read a ballot until the poll has closed. */
    sealed: z.boolean().default(false),
    /** When the poll closes. */
    endsAt: time,
    /** From then on, nothing is paid. */
    deadline: time,
  })
  .transform(({ quorum, ...terms }) => ({ ...terms, quorum: quorum ?? majorityOf(terms.voters) }));

export type MandateTerms = z.input<typeof TERMS>;

/** What a proposal asks, and once it is approved, all that an agent may spend on. */
export type Mandate = z.output<typeof TERMS> & { id: string };

export function majorityOf(voters: readonly string[]): number {
  return Math.floor(voters.length / 2) + 1;
}

/** The poll (NIP-88) for these terms, less its relays. Throws a SetupError for terms that cannot stand. */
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

/** Voters on ordinary clients see only the question and the options, so those must be the ones that the terms give. */
export function mandateOf({ id, tags, content }: NostrEvent): Mandate {
  const text = tagValue(tags, "mandate");
  if (!text) throw new SetupError(`The poll ${id} proposes no mandate.`);
  const terms = check(parseFields(text));
  const shown = { kind: POLL, tags: tags.filter(([name]) => name !== "relay"), content };
  if (!isDeepStrictEqual(shown, pollOf(terms))) throw new SetupError(`The poll ${id} does not ask what its terms say.`);
  return { ...terms, id };
}

function check(given: unknown): z.output<typeof TERMS> {
  const { data, error } = TERMS.safeParse(given);
  const fault = data ? problemOf(data) : field.describeIssues(error);
  if (!data || fault) throw new SetupError(`The mandate's terms cannot stand. ${fault}`);
  return data;
}

function problemOf(terms: z.output<typeof TERMS>): string | undefined {
  const { agent, job, sellers, voters, quorum, endsAt, deadline } = terms;
  if (quorum > voters.length) return `The quorum is ${quorum}, and only ${voters.length} may vote.`;
  if (voters.includes(agent)) return "The agent is among the voters. Give it a key of its own.";
  if (deadline <= endsAt) return "The deadline must come after the poll closes.";
  if (new Set([job, ...sellers].map(payeeOf)).size <= sellers.length) {
    return "A payee is named twice, and each is paid only once.";
  }
  const bytes = Buffer.byteLength(JSON.stringify(terms));
  return bytes > MAX_BYTES ? `They have ${bytes} bytes; the limit is ${MAX_BYTES}.` : undefined;
}
