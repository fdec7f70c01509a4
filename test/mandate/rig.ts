import { randomBytes } from "node:crypto";
import { onTestFinished } from "vitest";
import { AddressGuard } from "../../src/base/address-guard.js";
import { HOUR, systemClock } from "../../src/base/clock.js";
import { silentLogger } from "../../src/base/logger.js";
import { secretKeySigner } from "../../src/client/keys.js";
import {
  type AgentDeps,
  AgentRunner,
  type AgentRunnerConfig,
  type MandateTerms,
  Polls,
  startPolicy,
} from "../../src/mandate/index.js";
import { pollOf } from "../../src/mandate/mandate.js";
import { Identity } from "../../src/nostr/identity.js";
import { type PlayMoneyOptions, startPlayMoney } from "../../src/testing/play-money.js";
import { testPrograms } from "../e2e/stack.js";
import { FaultyRelay } from "../support/faulty-relay.js";
import { type Offer, startProvider } from "./sellers.js";

export function person() {
  const secret = randomBytes(32).toString("hex");
  const identity = new Identity(Buffer.from(secret, "hex"));
  return { secret, identity, pubkey: identity.pubkey, signer: secretKeySigner(secret) };
}

export type Person = ReturnType<typeof person>;
export type Rig = Awaited<ReturnType<typeof openRig>>;

/** Lets the sellers on loopback be reached. */
const guard = new AddressGuard({ isPublic: (address) => address === "127.0.0.1" });

/** A relay, a play wallet, three voters, an agent, and a provider that asks 3000 msats. The cap is 5000. */
export async function openRig(options: { env?: Record<string, string>; wallet?: PlayMoneyOptions } = {}) {
  const programs = testPrograms();
  const relay = new FaultyRelay();
  await relay.listen();
  onTestFinished(() => relay.close());
  const money = await startPlayMoney(options.wallet);
  onTestFinished(() => money.close());
  const { bank } = money;
  const [agent, ...voters] = [person(), person(), person(), person()] as const;
  const env = { NOSTR_RELAYS: relay.url, ...options.env };
  const policyEnv = {
    ...env,
    DATA_DIR: programs.dir(),
    POLICY_NWC: money.nwc("customer"),
    POLICY_VOTERS: voters.map(({ pubkey }) => pubkey).join(),
    POLICY_PORT: "0",
  };
  const pollsAt = (clock = systemClock) => {
    const opened = new Polls({ env, clock });
    onTestFinished(() => opened.close());
    return opened;
  };
  const polls = pollsAt();
  const provider = (offer: Partial<Offer> = {}) =>
    startProvider(relay, bank, { account: "provider", msats: 3000, ...offer });
  const terms = (given: Partial<MandateTerms> = {}): MandateTerms => ({
    title: "Shout",
    agent: agent.pubkey,
    job: given.job ?? provider(),
    cap: 5000,
    voters: voters.map(({ pubkey }) => pubkey),
    endsAt: Date.now() + HOUR,
    deadline: Date.now() + 2 * HOUR,
    ...given,
  });
  /** Bypasses `Polls.propose`, so that the times may be in the past. */
  const propose = (given: Partial<MandateTerms> = {}) => {
    const poll = agent.identity.sign({ ...pollOf(terms(given)), created_at: seconds(Date.now() - 6 * HOUR) });
    relay.add(poll);
    return poll.id;
  };
  const ballot = ({ identity }: Person, id: string, choice: string, time = Date.now()) => {
    const tags = [
      ["e", id],
      ["response", choice],
    ];
    return identity.sign({ kind: 1018, created_at: seconds(time), tags, content: "" });
  };
  let policyUrl = "http://127.0.0.1:1";
  return {
    ...{ programs, relay, bank, agent, voters, env, policyEnv, polls, pollsAt, provider, terms, propose, ballot },
    approved(given: Partial<MandateTerms> = {}) {
      const id = propose(given);
      relay.add(...voters.map((voter) => ballot(voter, id, "yes")));
      return id;
    },
    async policy(given: Parameters<typeof startPolicy>[0] = {}) {
      const policy = await startPolicy({ env: policyEnv, log: silentLogger, guard, ...given });
      onTestFinished(() => policy.close());
      policyUrl = policy.url;
      return policy;
    },
    runner: (config: AgentRunnerConfig = {}, deps?: AgentDeps) =>
      new AgentRunner({ env, sessionSecretKey: agent.secret, policyUrl, guard, ...config }, deps),
    /** Every payment that has left the wallet. */
    paid: () => bank.payments.map(({ to, invoice }) => `${to} ${invoice.msats}`),
  };
}

function seconds(time = Date.now()) {
  return Math.floor(time / 1000);
}
