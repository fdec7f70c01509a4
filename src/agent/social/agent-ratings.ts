import { DAY, toSeconds } from "../../base/clock.js";
import { JobError } from "../../base/errors.js";
import { sanitizeForPrompt } from "../../base/prompt-fence.js";
import { type Rating, ratingEvent } from "../../nip90/rating.js";
import { type Reputation, reputationOf } from "../../nip90/reputation.js";
import type { AgentRuntime } from "../agent-runtime.js";
import type { ChainRegistries } from "./chain-registries.js";
import { fetchSmallFile } from "./files.js";
import { type AgentRef, type ChainAgentRef, MAX_COMMENT, type NetworkName } from "./schemas.js";

/** The tallies count every author. Only so many of their ratings are listed. */
const MAX_LISTED = 20;

export type RatingInput = Pick<Rating, "score" | "comment">;

/**
 * Gives and reads ratings where the agent was named: a key's on Nostr, an id's on chain. The two are never merged,
 * since a card can name any key, and would borrow its reputation.
 */
export class AgentRatings {
  readonly #runtime: AgentRuntime;
  readonly #registries: ChainRegistries;

  constructor(runtime: AgentRuntime, registries: ChainRegistries) {
    this.#runtime = runtime;
    this.#registries = registries;
  }

  /** Gives the id of the event, or the hash of the transaction. */
  async give(target: AgentRef, verdict: RatingInput, chain: NetworkName): Promise<string> {
    if (!("pubkey" in target)) return (await this.#registries.open(chain)).rate(target, verdict);
    const { network, store, clock, pubkey } = this.#runtime;
    if (target.pubkey === pubkey) throw new JobError("An agent cannot rate itself.");
    // The latest rating counts, so no two may share a second.
    const key = `rated:${target.pubkey}`;
    const created_at = Math.max(toSeconds(clock.now()), ((await store.values.get<number>(key)) ?? 0) + 1);
    await store.values.set(key, created_at, DAY);
    return (await network.publish({ ...ratingEvent({ subject: target.pubkey, ...verdict }), created_at })).id;
  }

  async read(target: AgentRef): Promise<Reputation> {
    const { ratings, ...tallies } = await ("pubkey" in target
      ? this.#runtime.client.reputation(target.pubkey)
      : this.#onChain(target));
    const listed = ratings
      .slice(0, MAX_LISTED)
      // A character may take two UTF-16 units.
      .map((rating) => ({ ...rating, comment: sanitizeForPrompt(rating.comment, 2 * MAX_COMMENT) }));
    return { ...tallies, ratings: listed };
  }

  async #onChain(target: ChainAgentRef): Promise<Reputation> {
    const { follows, ipfsGateway } = this.#registries.settings;
    const registry = await this.#registries.open();
    const agent = await registry.get(target);
    const feedback = await registry.feedback(agent);
    const reputation = reputationOf(feedback, new Set([registry.address, ...follows]));
    const read = (uri: string): Promise<Buffer> => fetchSmallFile(uri, this.#runtime, ipfsGateway);
    const commented = reputation.ratings.slice(0, MAX_LISTED).map(async ({ author, subject, score, followed }) => {
      const latest = feedback.find((one) => one.author === author);
      return { author, subject, score, followed, comment: (await latest?.readComment(read)) ?? "" };
    });
    return { ...reputation, ratings: await Promise.all(commented) };
  }
}
