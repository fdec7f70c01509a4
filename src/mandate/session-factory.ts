import { AddressGuard } from "../base/address-guard.js";
import { SetupError } from "../base/errors.js";
import { guardedFetch } from "../base/guarded-fetch.js";
import { agentSecretKey } from "../base/settings/agent-key.js";
import { readEnvironment } from "../base/settings/environment.js";
import { secretKey } from "../base/settings/formats.js";
import { Client } from "../client/client.js";
import { secretKeySigner } from "../client/keys.js";
import { Identity } from "../nostr/identity.js";
import { type PollsOptions, relaysOf } from "./polls.js";
import { type MandateRunOptions, withProposal } from "./proposal.js";
import { MandateSession } from "./session.js";
import { policyUrlOf } from "./settings.js";

/**
 * The options of the parts that spend under a mandate: `AgentRunner`, `DataClient` and `Executor`.
 *
 * @example
 * ```ts
 * import { Executor, type SessionConfig } from "openagents-node/agent";
 *
 * const config: SessionConfig = { relays: ["wss://relay.example.com"], policyUrl: "http://127.0.0.1:5068" };
 * const executor = new Executor(config);
 * ```
 */
export interface SessionConfig extends Omit<PollsOptions, "signer"> {
  /** The key of the mandate's `agent`, in hex or as an nsec. By default AGENT_SECRET_KEY, or else the key in DATA_DIR. */
  sessionSecretKey?: string;
  /** Where the policy listens. By default POLICY_URL, or else port 5068 on loopback. */
  policyUrl?: string;
  /** Decides which sellers' URLs may be fetched. By default, public ones. */
  guard?: AddressGuard;
}

/** @internal Opens a session for each piece of work and closes it afterwards, so callers have nothing to close. */
export class SessionFactory {
  readonly identity: Identity;
  /** The options for reading polls. A relay that demands authentication is answered with the session key. */
  readonly pollsOptions: PollsOptions & { relays: string[] };
  readonly #policyUrl: string;
  readonly #fetch: typeof fetch;

  constructor(config: SessionConfig) {
    const { env = readEnvironment(), sessionSecretKey, policyUrl = env.POLICY_URL, clock, log } = config;
    this.#policyUrl = policyUrlOf({ ...env, POLICY_URL: policyUrl });
    const relays = relaysOf(config, env);
    const key = sessionSecretKey === undefined ? agentSecretKey(env) : secretKey.parse(sessionSecretKey.trim());
    if (!key) throw new SetupError(`The session key must be ${secretKey.allowed}.`);
    this.identity = new Identity(key);
    this.pollsOptions = { relays, signer: secretKeySigner(key), env, clock, log };
    this.#fetch = guardedFetch(config.guard ?? new AddressGuard());
  }

  withSession<Result>(
    proposalId: string,
    options: MandateRunOptions,
    work: (session: MandateSession) => Promise<Result>,
  ): Promise<Result> {
    const { identity, pollsOptions } = this;
    return withProposal(pollsOptions, proposalId, options, (proposal) => {
      const { agent } = proposal.mandate;
      if (agent !== identity.pubkey) {
        throw new SetupError(`The mandate is for the agent ${agent}, and this one is ${identity.pubkey}.`);
      }
      const client = new Client(pollsOptions);
      const deps = { ...proposal, identity, client, policyUrl: this.#policyUrl, fetch: this.#fetch };
      return work(new MandateSession(deps)).finally(() => client.close());
    });
  }
}
