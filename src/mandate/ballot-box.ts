import { type Cancel, type Clock, DAY } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import type { Logger } from "../base/logger.js";
import { Mutex } from "../base/mutex.js";
import { type NostrEvent, tagValue } from "../nostr/event.js";
import { verifyEvent } from "../nostr/schnorr.js";
import { BALLOT, type Mandate } from "./mandate.js";
import type { PolicyStore } from "./policy-store.js";
import { lastBallots, type Polls, type VoteCount } from "./polls.js";

export interface BallotBoxDeps {
  voters: readonly string[];
  polls: Polls;
  store: PolicyStore;
  clock: Clock;
  log: Logger;
}

/**
 * The policy's own record of each vote. Voters date their ballots themselves and can delete them, so a relay cannot say
 * what a poll held when it closed. The policy therefore stores ballots as they arrive, and fixes the verdict at the close.
 */
export class BallotBox {
  readonly #deps: BallotBoxDeps;
  readonly #startedAt: number;
  readonly #mutex = new Mutex();
  /** For each open poll, the timer that counts it when it ends. */
  readonly #timers = new Map<string, Cancel>();
  readonly #unfollow: Cancel;
  #closed = false;

  constructor(deps: BallotBoxDeps) {
    this.#deps = deps;
    this.#startedAt = deps.clock.now();
    const event = (ballot: NostrEvent): undefined => {
      const id = tagValue(ballot.tags, "e");
      if (id && verifyEvent(ballot)) this.#countInBackground(id, ballot);
    };
    this.#unfollow = deps.polls.relays.follow(
      { kinds: [BALLOT], authors: [...deps.voters] },
      { since: () => 0, event },
    );
  }

  /** Returns a proposal's terms: the stored ones if it has been counted, since its poll may have been deleted. */
  async read(id: string): Promise<Mandate> {
    return (await this.#deps.store.findVote(id))?.mandate ?? this.#deps.polls.read(id);
  }

  /** Counts a poll. Once it has closed, the answer never changes. */
  count(mandate: Mandate): Promise<VoteCount> {
    const at = this.#deps.clock.now();
    return this.#mutex.run(() => this.#count(mandate, at));
  }

  /** Stops following ballots, and resolves once no count is in progress. */
  close(): Promise<void> {
    this.#closed = true;
    this.#unfollow();
    for (const cancel of this.#timers.values()) cancel();
    return this.#mutex.run(() => {});
  }

  /** `at` is when the count was queued, so that none ends the poll ahead of a ballot that arrived in time. */
  async #count(mandate: Mandate, at: number, arrived?: NostrEvent): Promise<VoteCount> {
    const { polls, store, clock } = this.#deps;
    const { id, endsAt } = mandate;
    const vote = (await store.findVote(id)) ?? { mandate, ballots: [] };
    if (vote.verdict) return vote.verdict;
    const ended = at >= endsAt;
    // A policy that was not running at the close has only the relays to go by, and asks them once.
    const mayAskRelays = (): boolean => clock.now() < endsAt || this.#startedAt >= endsAt;
    if (!vote.ended && (!ended || mayAskRelays())) {
      vote.opensAt ??= await polls.opensAt(mandate);
      const { opensAt } = vote;
      if (arrived) {
        // It is stored first, so that a relay which then fails to answer loses no vote.
        vote.ballots = lastBallots(mandate, opensAt, [...vote.ballots, arrived]);
        await store.saveVote(vote);
      }
      const found = mayAskRelays() ? await polls.ballots(mandate, opensAt) : [];
      // An answer that comes after the close may hold a ballot that was sent after it.
      if (mayAskRelays()) vote.ballots = lastBallots(mandate, opensAt, [...vote.ballots, ...found]);
    }
    // The ballots are stored before they are opened, since the beacon may be down.
    await store.saveVote({ ...vote, ended });
    const count = await polls.tally(mandate, vote.ballots, ended);
    this.#timers.get(id)?.();
    this.#timers.delete(id);
    if (count.status !== "open") await store.saveVote({ ...vote, ended, verdict: count });
    else if (!this.#closed) {
      const delay = Math.max(0, Math.min(endsAt - clock.now(), DAY));
      this.#timers.set(
        id,
        clock.after(delay, () => this.#countInBackground(id)),
      );
    }
    return count;
  }

  #countInBackground(id: string, arrived?: NostrEvent): void {
    const at = this.#deps.clock.now();
    this.#mutex
      .run(async () => this.#closed || this.#count(await this.read(id), at, arrived))
      // Voters may also vote in polls that propose no mandate.
      .catch((error: unknown) => this.#deps.log.debug({ proposal: id }, messageOf(error)));
  }
}
