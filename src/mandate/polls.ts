import { type Clock, MINUTE, SECOND, systemClock, toSeconds } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { type Logger, silentLogger } from "../base/logger.js";
import { retry } from "../base/retry.js";
import { type Environment, readEnvironment, setting } from "../base/settings/environment.js";
import { httpUrl } from "../base/settings/formats.js";
import { CallError, throwAsCallError } from "../client/call-error.js";
import { secretKeySigner } from "../client/keys.js";
import { relayUrls } from "../client/options.js";
import type { Signer } from "../client/signer.js";
import { type Filter, type NostrEvent, newestFirst, tagValue } from "../nostr/event.js";
import * as field from "../nostr/fields.js";
import { verifyEvent } from "../nostr/schnorr.js";
import { dialTrusted } from "../relay-client/dial.js";
import { RelayError } from "../relay-client/page-fetcher.js";
import { resultOfRejection } from "../relay-client/reasons.js";
import type { RelayLink } from "../relay-client/relay-link.js";
import { RelaySet } from "../relay-client/relay-set.js";
import { relayList } from "../relay-client/settings.js";
import { relayLabel } from "../relay-client/url.js";
import { type Beacon, beaconAt } from "./beacon.js";
import { BALLOT, type Mandate, type MandateTerms, mandateOf, POLL, pollOf } from "./mandate.js";

const RELAY_TIMEOUT = 15 * SECOND;
const QUERY_ATTEMPTS = 3;
/** How far a voter's clock may be behind the proposer's. A ballot that is dated earlier still does not count. */
const CLOCK_SKEW = 15 * MINUTE;
const MAX_LISTED = 500;

/** A voter's answer. */
export type Choice = "yes" | "no";

/** The state of a proposal's poll. */
export interface VoteCount {
  /** `open` until the poll closes. */
  status: "open" | "approved" | "rejected";
  /** How many of the voters have voted. */
  cast: number;
  /** The votes in favour. It is 0 while the ballots are sealed. */
  yes: number;
  /** The votes against. It is 0 while the ballots are sealed. A spoiled ballot counts as neither. */
  no: number;
}

/**
 * Where polls are published and read.
 *
 * @example
 * ```ts
 * import { Polls } from "openagents-node/agent";
 * import { secretKeySigner } from "openagents-node/client";
 *
 * const polls = new Polls({ relays: ["wss://relay.example.com"], signer: secretKeySigner("nsec1…") });
 * ```
 */
export interface PollsOptions {
  /** The relays. By default, NOSTR_RELAYS. Votes are counted only while all of them answer. */
  relays?: readonly string[];
  /** One relay, in place of `relays`. */
  rpcUrl?: string;
  /** Answers relays that demand authentication (NIP-42). By default, a new key. */
  signer?: Signer;
  /** The settings. By default, the environment's and those in `.env`. */
  env?: Environment;
  /** @internal */
  clock?: Clock;
  /** Receives warnings about relays that fail. */
  log?: Logger;
}

/**
 * Proposes mandates as NIP-88 polls, votes on them and counts the votes. It holds connections until it is closed.
 *
 * @example
 * ```ts
 * import { Polls } from "openagents-node/agent";
 * import { secretKeySigner } from "openagents-node/client";
 *
 * declare const proposalId: string;
 * const polls = new Polls({ relays: ["wss://relay.example.com"] });
 * const mandate = await polls.read(proposalId);
 * await polls.vote(mandate, "yes", secretKeySigner("nsec1…"));
 * console.log(await polls.count(mandate));
 * polls.close();
 * ```
 */
export class Polls {
  /** @internal */
  readonly relays: RelaySet;
  readonly #drandUrl: string | undefined;
  readonly #clock: Clock;

  constructor(options: PollsOptions = {}) {
    const { env = readEnvironment(), clock = systemClock, log = silentLogger, signer = secretKeySigner() } = options;
    const urls = relaysOf(options, env);
    this.#drandUrl = setting(env, "DRAND_URL", httpUrl);
    this.#clock = clock;
    this.relays = new RelaySet(urls, {
      dial: dialTrusted,
      clock,
      log,
      verify: verifyEvent,
      sign: (auth) => signer.signEvent(auth),
    });
  }

  /** Publishes a proposal. Anyone may propose, since a mandate has no effect until the voters approve it. */
  async propose(terms: MandateTerms, signer: Signer): Promise<Mandate> {
    const { tags, content } = pollOf(terms);
    const now = this.#clock.now();
    if (terms.endsAt <= now) throw new SetupError("endsAt has passed. It is a time in milliseconds, as Date.now() is.");
    const relays = this.relays.urls.map((url) => ["relay", relayLabel(url)]);
    const poll = await signer.signEvent({
      kind: POLL,
      created_at: toSeconds(now),
      tags: [...tags, ...relays],
      content,
    });
    await this.#publish(poll);
    return mandateOf(poll);
  }

  /** Fetches a proposal. Throws a SetupError if there is none, or if its poll does not match its terms. */
  async read(proposalId: string): Promise<Mandate> {
    const { data: id, error } = field.eventRef.safeParse(proposalId);
    if (error) throw new SetupError(`A proposal's id ${field.describeIssues(error)}`);
    const poll = await this.findEvent(id);
    if (poll?.kind !== POLL) throw new SetupError(`No proposal ${id} is on ${this.relays.urls.join(", ")}.`);
    return mandateOf(poll);
  }

  /** Publishes the signer's ballot, which replaces any earlier one. */
  async vote(mandate: Mandate, choice: Choice, signer: Signer): Promise<NostrEvent> {
    const { id, voters, sealed, endsAt } = mandate;
    const voter = await signer.getPublicKey();
    if (!voters.includes(voter)) throw new SetupError(`${voter} is not among this proposal's voters.`);
    const content = sealed ? await this.#beacon.seal(sealedText(id, voter, choice), endsAt) : "";
    const earlier = (await this.ballots(mandate)).find(({ pubkey }) => pubkey === voter)?.created_at ?? 0;
    const created_at = Math.max(toSeconds(this.#clock.now()), earlier + 1);
    if (created_at * SECOND >= endsAt) throw new SetupError(`The poll closed at ${new Date(endsAt).toISOString()}.`);
    const tags = [["e", id], ...(sealed ? [] : [["response", choice]])];
    const ballot = await signer.signEvent({ kind: BALLOT, created_at, tags, content });
    await this.#publish(ballot);
    return ballot;
  }

  /** Counts the votes. A poll closes at `endsAt` or, unless it is sealed, as soon as every voter has voted. */
  async count(mandate: Mandate): Promise<VoteCount> {
    const ended = this.#clock.now() >= mandate.endsAt;
    return this.tally(mandate, await this.ballots(mandate), ended);
  }

  /** Returns the proposals among the relays' latest 500 polls, or among the latest by these keys, newest first. */
  async list(proposers?: string[]): Promise<Mandate[]> {
    const polls = await this.#queryAll({ kinds: [POLL], limit: MAX_LISTED, ...(proposers && { authors: proposers }) });
    const valid = polls.filter((poll) => tagValue(poll.tags, "mandate") && verifyEvent(poll)).sort(newestFirst);
    return [...new Map(valid.map((poll) => [poll.id, poll])).values()].flatMap((poll) => {
      try {
        return mandateOf(poll);
      } catch {
        return [];
      }
    });
  }

  /** @internal Counts these ballots, one for each voter. */
  async tally(mandate: Mandate, ballots: NostrEvent[], ended: boolean): Promise<VoteCount> {
    const { voters, quorum, sealed } = mandate;
    const choices = sealed
      ? await this.#reveal(mandate, ended ? ballots : [])
      : ballots.map(({ tags }) => tagValue(tags, "response"));
    const [yes = 0, no = 0] = ["yes", "no"].map((choice) => choices.filter((one) => one === choice).length);
    const closed = ended || (!sealed && ballots.length === voters.length);
    const status = !closed ? "open" : yes >= quorum ? "approved" : "rejected";
    return { status, cast: ballots.length, yes, no };
  }

  /**
   * @internal
   * Counts the ballots that are forged or not a voter's. Anyone can flood this query, so `count` does not use it.
   */
  async countInvalid({ id, voters }: Mandate): Promise<number> {
    const all = await this.#queryAll({ kinds: [BALLOT], "#e": [id] });
    return new Set(all.filter((one) => !voters.includes(one.pubkey) || !verifyEvent(one)).map((one) => one.id)).size;
  }

  /** @internal The verified event with this id. Throws unless every relay answers. */
  async findEvent(id: string): Promise<NostrEvent | undefined> {
    return (await this.#queryAll({ ids: [id] })).find((event) => verifyEvent(event));
  }

  /** Closes the connections to the relays. */
  close(): void {
    this.relays.close();
  }

  #publish(event: NostrEvent): Promise<void> {
    return this.relays.publish(event, { timeout: RELAY_TIMEOUT }).catch(throwAsCallError);
  }

  /** The matching events of all relays, unverified. Every relay must answer, as any may hold the deciding ballot. */
  async #queryAll(filter: Filter): Promise<NostrEvent[]> {
    const query = (link: RelayLink, signal: AbortSignal): Promise<NostrEvent[]> =>
      retry(this.#clock, () => link.query(filter, signal), {
        when: (error, failures) => failures < QUERY_ATTEMPTS && !link.closed && isTemporary(error),
        signal,
      });
    const { answers, failures } = await this.relays.ask(query, { timeout: RELAY_TIMEOUT });
    const [failure] = failures;
    if (!failure) return answers.flat();
    throw new CallError("unreachable", `${failure.url} did not answer, and every relay must: ${failure.reason}.`);
  }

  /** @internal The earliest date that a ballot may have, in milliseconds. */
  async opensAt({ id }: Mandate): Promise<number> {
    return ((await this.findEvent(id))?.created_at ?? 0) * SECOND - CLOCK_SKEW;
  }

  /**
   * @internal
   * Each voter's last valid ballot on the relays. There is one query per voter, so that nobody's flood can hide
   * another's ballot.
   */
  async ballots(mandate: Mandate, opensAt?: number): Promise<NostrEvent[]> {
    const since = opensAt ?? (await this.opensAt(mandate));
    const last: NostrEvent[] = [];
    for (const voter of mandate.voters) {
      const found = await this.#queryAll({ kinds: [BALLOT], "#e": [mandate.id], authors: [voter] });
      last.push(...lastBallots({ ...mandate, voters: [voter] }, since, found));
    }
    return last;
  }

  async #reveal({ id, endsAt }: Mandate, ballots: NostrEvent[]): Promise<(string | undefined)[]> {
    if (ballots.length === 0) return [];
    const open = await this.#beacon.opener(endsAt);
    return Promise.all(
      ballots.map(async ({ pubkey, content }) => {
        const text = await open(content);
        return (["yes", "no"] as const).find((choice) => text === sealedText(id, pubkey, choice));
      }),
    );
  }

  get #beacon(): Beacon {
    return beaconAt(this.#drandUrl, this.#clock);
  }
}

/** Each voter's last valid ballot among these events. */
export function lastBallots({ id, voters, endsAt }: Mandate, opensAt: number, events: NostrEvent[]): NostrEvent[] {
  const inTime = events
    .filter((one) => tagValue(one.tags, "e") === id)
    .filter((one) => one.created_at * SECOND >= opensAt && one.created_at * SECOND < endsAt)
    .sort(newestFirst);
  return voters.flatMap((voter) => inTime.find((one) => one.pubkey === voter && verifyEvent(one)) ?? []);
}

/** The relays that the options name, or else those in NOSTR_RELAYS. */
export function relaysOf({ relays, rpcUrl }: PollsOptions, env: Environment): string[] {
  const urls = relays ?? (rpcUrl ? [rpcUrl] : setting(env, "NOSTR_RELAYS", relayList));
  if (!urls) throw new SetupError("No relay is named. Set NOSTR_RELAYS.");
  return relayUrls(urls);
}

function isTemporary(error: unknown): boolean {
  return error instanceof RelayError && resultOfRejection(error.end.reason).status === "retry";
}

/**
 * The plaintext of a sealed ballot. It names the voter, so that it cannot be copied, and has a fixed length, so that
 * its size does not reveal the choice.
 */
function sealedText(proposal: string, voter: string, choice: Choice): string {
  return `${proposal} ${voter} ${choice.padEnd(3)}`;
}
