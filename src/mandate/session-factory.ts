import { agentSettings } from "../agent/core/options.js";
import { AddressGuard } from "../base/address-guard.js";
import { SetupError } from "../base/errors.js";
import { guardedFetch } from "../base/guarded-fetch.js";
import { readEnvironment } from "../base/settings/environment.js";
import { Identity } from "../nostr/identity.js";
import { namedRelays, type PollsOptions } from "./polls.js";
import { type MandateRunOptions, withProposal } from "./proposal.js";
import { MandateSession } from "./session.js";
import { policyUrlOf } from "./settings.js";

export interface SessionConfig extends PollsOptions {
  /** Hex or an nsec. By default AGENT_SECRET_KEY, or else the agent's key in DATA_DIR. */
  sessionSecretKey?: string;
  /** By default POLICY_URL, or else port 5068 on loopback. */
  policyUrl?: string;
  /** Decides which sellers' URLs may be fetched. By default, public ones. */
  guard?: AddressGuard;
}

/** Opens a session for each piece of work under a mandate, so that no connection is held in between. */
export class SessionFactory {
  readonly identity: Identity;
  readonly #config: SessionConfig;
  readonly #policyUrl: string;
  readonly #fetch: typeof fetch;

  constructor(config: SessionConfig) {
    const { env = readEnvironment(), sessionSecretKey, policyUrl = env.POLICY_URL } = config;
    this.#policyUrl = policyUrlOf({ ...env, POLICY_URL: policyUrl });
    const relays = namedRelays(config);
    this.identity = new Identity(agentSettings({ env, relays, privateKey: sessionSecretKey }).privateKey);
    this.#config = { ...config, env };
    this.#fetch = guardedFetch(config.guard ?? new AddressGuard());
  }

  withSession<Result>(
    proposalId: string,
    options: MandateRunOptions,
    work: (session: MandateSession) => Promise<Result>,
  ): Promise<Result> {
    const { identity } = this;
    return withProposal(this.#config, proposalId, options, (proposal) => {
      const { agent } = proposal.mandate;
      if (agent !== identity.pubkey) {
        throw new SetupError(`The mandate is for the agent ${agent}, and this one is ${identity.pubkey}.`);
      }
      return work(new MandateSession({ ...proposal, identity, policyUrl: this.#policyUrl, fetch: this.#fetch }));
    });
  }
}
