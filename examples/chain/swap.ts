// Voters approve a swap, and an agent pays for a price by x402 and swaps on Uniswap, all under a contract's gates.
// It runs offline: the chain, the seller and the x402 facilitator are on loopback, and the tokens are play money.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AgentRunner, connectVault, deployContracts } from "openagents-node/agent";
import { formatEther, parseEther } from "viem";
import { NETWORK, startLocalChain } from "./local-chain.js";

const HOUR = 3_600_000;

const chain = await startLocalChain();
const env = { DATA_DIR: mkdtempSync(join(tmpdir(), "swap-")) };
const network = { rpcUrl: chain.rpcUrl, networkPassphrase: NETWORK, env };
const { newAccount, router } = chain;
const [owner, agent, seller, ...voters] = await Promise.all([
  newAccount(),
  newAccount(),
  newAccount(),
  newAccount(),
  newAccount(),
]);

const contracts = await deployContracts(
  { ...network, sessionSecretKey: owner.key },
  { voters: voters.map(({ address }) => address), session: agent.address, treasury: owner.address, router },
);
await chain.give(chain.usd, contracts.agentPolicyId, parseEther("1000"));

const vault = await connectVault({ ...network, ...contracts, sessionSecretKey: agent.key });
const { id } = await vault.propose({
  assetIn: chain.usd,
  assetOut: chain.gold,
  cap: "100",
  floor: "1.9",
  data: { seller: seller.address, cap: "1" },
  endsAt: Date.now() + HOUR,
  deadline: Date.now() + 2 * HOUR,
});
for (const { key } of voters)
  await (await connectVault({ ...network, ...contracts, sessionSecretKey: key })).vote(id, "yes");

const premiumDataUrl = await chain.startSeller(seller.address, parseEther("0.5"));
const runner = new AgentRunner({ ...network, ...contracts, sessionSecretKey: agent.key, premiumDataUrl });
const { spent } = await runner.run(id, ({ phase, message }) => console.log(`  ${phase}: ${message}`));

console.log(
  `Spent ${formatEther(spent)} USD, of which the seller got ${formatEther(await chain.balanceOf(chain.usd, seller.address))}.`,
);
console.log(`The treasury holds ${formatEther(await chain.balanceOf(chain.gold, owner.address))} GOLD.`);
chain.close();
rmSync(env.DATA_DIR, { recursive: true });
