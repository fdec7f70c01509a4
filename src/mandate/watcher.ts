import { SECOND, sleep } from "../base/clock.js";
import type { NostrEvent } from "../nostr/event.js";
import { verifyEvent } from "../nostr/schnorr.js";
import { connectVault, loadChain } from "./chain/connect.js";
import type { ByVenue, ChainConfig, ProposalId, SwapProposal } from "./chain/types.js";
import { PolicyError } from "./errors.js";
import { BALLOT, type Mandate } from "./mandate.js";
import type { PollsOptions } from "./polls.js";
import { type MandateRunOptions, type Proposal, withProposal } from "./proposal.js";

/**
 * Waits for a proposal's poll to close. This only spares the agent a refusal: the policy counts the votes itself.
 *
 * @example
 * ```ts
 * import { Watcher } from "openagents-node/agent";
 *
 * declare const proposalId: string;
 * const mandate = await new Watcher({ relays: ["wss://relay.example.com"] }).waitForApproval(proposalId);
 * ```
 */
export class Watcher<Vault extends string | undefined = undefined> {
  readonly #config: PollsOptions & ChainConfig;

  /** With `govVaultId` it watches a chain. There, it also closes the vote if it has a `sessionSecretKey`. */
  constructor(config: PollsOptions & ChainConfig & { govVaultId?: Vault } = {}) {
    this.#config = config;
  }

  /** Resolves to the mandate once the proposal is approved. Rejects with a PolicyError if it is rejected. */
  waitForApproval(proposalId: ProposalId, options?: MandateRunOptions): Promise<ByVenue<Vault, SwapProposal, Mandate>>;
  async waitForApproval(proposalId: ProposalId, options: MandateRunOptions = {}): Promise<SwapProposal | Mandate> {
    if (this.#config.govVaultId === undefined) return withProposal(this.#config, String(proposalId), options, watch);
    return (await loadChain()).waitForApproval(await connectVault(this.#config), proposalId, options);
  }
}

async function watch({ mandate, polls, clock, signal, say }: Proposal): Promise<Mandate> {
  const { id, title, voters, quorum, sealed, endsAt } = mandate;
  say("watch", `"${title}" needs ${quorum} of ${voters.length} votes by ${new Date(endsAt).toISOString()}.`);
  let newBallot = new AbortController();
  const seen = new Set<string>();
  const event = (ballot: NostrEvent): undefined => {
    if (seen.has(ballot.id) || !verifyEvent(ballot)) return;
    seen.add(ballot.id);
    newBallot.abort();
  };
  const unfollow = polls.relays.follow({ kinds: [BALLOT], "#e": [id], authors: voters }, { since: () => 0, event });
  try {
    for (let reported = 0; ; ) {
      newBallot = new AbortController();
      const { status, cast, yes, no } = await polls.count(mandate);
      if (cast > reported) say("watch", `${cast} of ${voters.length} have voted.`);
      reported = cast;
      if (status !== "open") {
        say("reveal", `${sealed ? "Opened the sealed ballots: " : ""}${yes} yes, ${no} no. It is ${status}.`);
        if (status === "approved") return mandate;
        throw new PolicyError("approved", `The proposal has ${yes} of the ${quorum} votes that it needs.`);
      }
      const woken = AbortSignal.any([newBallot.signal, ...(signal ? [signal] : [])]);
      await sleep(clock, Math.max(endsAt - clock.now(), SECOND / 10), woken);
      signal?.throwIfAborted();
    }
  } finally {
    unfollow();
  }
}
