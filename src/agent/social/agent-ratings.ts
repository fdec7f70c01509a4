import { DAY, toSeconds } from "../../base/clock.js";
import { JobError } from "../../base/errors.js";
import { sanitizeForPrompt } from "../../base/prompt-fence.js";
import { ratingEvent } from "../../nip90/rating.js";
import { type Reputation, reputationOf } from "../../nip90/reputation.js";
import type { AgentContext } from "../engine/action-api.js";
import type { ChainRegistries } from "./chain-registries.js";
import { type FetchDeps, fetchSmallFile } from "./files.js";
import { type AgentRef, type ChainAgentRef, MAX_COMMENT, type NetworkName, type RatingInput } from "./schemas.js";

/** The most ratings that are listed. The counts and averages include every author. */
const MAX_LISTED = 20;

type RatingsDeps = Pick<AgentContext, "network" | "store" | "client" | "pubkey"> & FetchDeps;

/**
 * Publishes and reads ratings: on Nostr for a key, and on chain for an id or an address. The two are never merged,
 * because a card can name any key and would then borrow its reputation.
 */
export class AgentRatings {
  readonly #deps: RatingsDeps;
  readonly #registries: ChainRegistries;

  constructor(deps: RatingsDeps, registries: ChainRegistries) {
    this.#deps = deps;
    this.#registries = registries;
  }

  /** Rates an agent. Returns the id of the event, or the hash of the transaction. */
  async give(target: AgentRef, rating: RatingInput, chain: NetworkName): Promise<string> {
    if (!("pubkey" in target)) return (await this.#registries.open(chain)).rate(target, rating);
    const { network, store, clock, pubkey } = this.#deps;
    if (target.pubkey === pubkey) throw new JobError("An agent cannot rate itself.");
    // Only an author's latest rating counts, so each one must have a later timestamp than the last.
    const key = `rated:${target.pubkey}`;
    const created_at = Math.max(toSeconds(clock.now()), ((await store.values.get<number>(key)) ?? 0) + 1);
    await store.values.set(key, created_at, DAY);
    return (await network.publish({ ...ratingEvent({ subject: target.pubkey, ...rating }), created_at })).id;
  }

  async read(target: AgentRef): Promise<Reputation> {
    const { ratings, ...totals } = await ("pubkey" in target
      ? this.#deps.client.reputation(target.pubkey)
      : this.#onChain(target));
    const listed = ratings
      .slice(0, MAX_LISTED)
      // A character may take two UTF-16 units.
      .map((rating) => ({ ...rating, comment: sanitizeForPrompt(rating.comment, 2 * MAX_COMMENT) }));
    return { ...totals, ratings: listed };
  }

  /** The agent's own ratings on Nostr, and apart from them those on chain, if it is registered. */
  async own(): Promise<Reputation & { onChain?: Reputation }> {
    const onNostr = await this.read({ pubkey: this.#deps.pubkey });
    if (this.#registries.networks.length === 0) return onNostr;
    const registry = await this.#registries.open();
    const agent = await registry.find({ address: registry.address });
    return agent ? { ...onNostr, onChain: await this.read({ id: agent.id }) } : onNostr;
  }

  async #onChain(target: ChainAgentRef): Promise<Reputation> {
    const { follows, ipfsGateway } = this.#registries.settings;
    const registry = await this.#registries.open();
    const agent = await registry.get(target);
    const feedback = await registry.feedback(agent);
    const reputation = reputationOf(feedback, new Set([registry.address, ...follows]));
    const read = (uri: string): Promise<Buffer> => fetchSmallFile(uri, this.#deps, ipfsGateway);
    const commented = reputation.ratings.slice(0, MAX_LISTED).map(async ({ author, subject, score, followed }) => {
      const latest = feedback.find((one) => one.author === author);
      return { author, subject, score, followed, comment: (await latest?.readComment(read)) ?? "" };
    });
    return { ...reputation, ratings: await Promise.all(commented) };
  }
}
