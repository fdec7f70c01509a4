import { createTestClient, http, parseEther, publicActions, walletActions } from "viem";
import { foundry } from "viem/chains";
import { afterAll, beforeAll } from "vitest";
import { type LocalChain, NETWORK, startLocalChain } from "../../../examples/chain/local-chain.js";
import { HOUR } from "../../../src/base/clock.js";
import {
  AgentRunner,
  type ChainAgentDeps,
  connectVault,
  deployContracts,
  type SwapTerms,
} from "../../../src/mandate/index.js";
import { testPrograms } from "../../e2e/stack.js";

export const FUNDS = parseEther("1000");

/** Starts one chain for a file of tests. Returns a function that deploys contracts on it, with two voters. */
export function useChain() {
  let chain: LocalChain;
  beforeAll(async () => {
    chain = await startLocalChain();
  }, 120_000);
  afterAll(() => chain.close());
  return async (settings = {}) => {
    const programs = testPrograms();
    const { newAccount, rpcUrl, router, usd, gold } = chain;
    const [owner, agent, seller, ...voters] = await Promise.all([
      newAccount(),
      newAccount(),
      newAccount(),
      newAccount(),
      newAccount(),
    ]);
    const network = { rpcUrl, networkPassphrase: NETWORK, env: { DATA_DIR: programs.dir(), ...settings } };
    const parties = {
      voters: voters.map(({ address }) => address),
      session: agent.address,
      treasury: owner.address,
      router,
    };
    const ids = await deployContracts({ ...network, sessionSecretKey: owner.key }, parties);
    await chain.give(usd, ids.agentPolicyId, FUNDS);
    const config = { ...network, ...ids, sessionSecretKey: agent.key };
    const as = ({ key }: { key: string }, given = {}) => connectVault({ ...config, sessionSecretKey: key, ...given });
    const vault = await as(agent);
    const client = createTestClient({ mode: "anvil", chain: foundry, transport: http(rpcUrl), pollingInterval: 10 })
      .extend(publicActions)
      .extend(walletActions);
    const propose = async (terms: Partial<SwapTerms> = {}, swapVenueId = ids.swapVenueId) => {
      const times = { endsAt: Date.now() + HOUR, deadline: Date.now() + 2 * HOUR };
      return (
        await (
          await as(agent, { swapVenueId })
        ).propose({
          assetIn: usd,
          assetOut: gold,
          cap: "100",
          floor: "1.9",
          data: { seller: seller.address, cap: "1" },
          ...times,
          ...terms,
        })
      ).id;
    };
    return {
      ...{ ...chain, programs, owner, agent, seller, voters, config, as, vault, client, propose },
      async approved(terms: Partial<SwapTerms> = {}, swapVenueId?: string) {
        const id = await propose(terms, swapVenueId);
        for (const voter of voters) await (await as(voter)).vote(id, "yes");
        await vault.close(id);
        return id;
      },
      runner: (given = {}, deps?: ChainAgentDeps) => new AgentRunner({ ...config, ...given }, deps),
      taken: async () => FUNDS - (await chain.balanceOf(usd, ids.agentPolicyId)),
    };
  };
}
