// An agent discovers a provider, checks its reputation, wins a vote, buys the job under the cap, and leaves feedback.
// It runs offline: the relay, the pool and the wallet are on loopback, and the money is play money.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { AgentRunner, AgentRuntime, Polls, purchaseOf, SocialTools } from "openagents-node/agent";
import { secretKeySigner } from "openagents-node/client";
import { KeywordsRunner } from "openagents-node/runners";
import { startNetwork } from "openagents-node/testing";

const COMMAND = fileURLToPath(new URL("../../src/cli/main.js", import.meta.url));
const TEXT = "Relays carry events. Agents read events, and agents act on events.";
const MINUTE = 60_000;

const network = await startNetwork();
await network.join([new KeywordsRunner()], { env: { PRICE_MSATS: "2000" } });

const envOf = (name: string): Record<string, string> => ({
  NOSTR_RELAYS: network.relay.url,
  DATA_DIR: `${network.dataDir}/${name}`,
});
const policy = { preapproved: ["give_feedback"] };
const neighbour = new AgentRuntime({ env: envOf("neighbour"), policy });
const agent = new AgentRuntime({ env: envOf("agent"), policy });
await Promise.all([neighbour.connect(), agent.connect()]);
await new SocialTools(neighbour).give_feedback({ agent_id: network.pool.pubkey, score: 4, comment: "Quick." });
await agent.social.follow(neighbour.pubkey);

// Three owners vote. Their wallet goes to the policy's process, and not to the agent.
const owners = [secretKeySigner(), secretKeySigner(), secretKeySigner()];
const voters = await Promise.all(owners.map((owner) => owner.getPublicKey()));
const treasurer = spawn(process.execPath, [COMMAND, "policy", "--json"], {
  cwd: network.dataDir,
  env: { ...envOf("policy"), POLICY_NWC: network.nwc("customer"), POLICY_VOTERS: voters.join(), POLICY_PORT: "0" },
});
process.on("exit", () => treasurer.kill());
const policyUrl: string = JSON.parse(String(await once(treasurer.stdout, "data"))).url;

const social = new SocialTools(agent);
const [provider] = await social.discover_agents({ keyword: "my-new-action" });
if (!provider) throw new Error("No provider is announced.");
console.log(`Found ${provider.name}, which offers ${provider.capabilities.join(", ")}.`);

const { followed } = await social.check_reputation({ agent_address: provider.id });
console.log(`Those we follow give it ${followed.average} of 5.`);

const runner = new AgentRunner({ env: envOf("agent"), policyUrl });
const polls = new Polls({ env: envOf("agent") });
const action = await agent.client.find("my-new-action", { providers: [provider.id] });
const mandate = await polls.propose(
  {
    title: "Find two keywords",
    agent: runner.pubkey,
    job: purchaseOf(action, { queries: [TEXT], k: 2, outputType: "text/plain" }),
    cap: 5000,
    voters,
    endsAt: Date.now() + 10 * MINUTE,
    deadline: Date.now() + 20 * MINUTE,
  },
  secretKeySigner(),
);
const run = runner.run(mandate.id, ({ phase, message }) => console.log(`  ${phase}: ${message}`));
for (const [index, owner] of owners.entries()) await polls.vote(mandate, index === 0 ? "no" : "yes", owner);
const { content, spent } = await run;
console.log(`Bought "${content}" for ${spent} msats, under a cap of ${mandate.cap}.`);

await social.give_feedback({ agent_id: provider.id, score: 5, comment: "As promised." });
const { ratings } = await social.check_reputation({ agent_address: provider.id });
console.log(`Left feedback. The provider now has ${ratings.length} ratings.`);

polls.close();
treasurer.kill();
await Promise.all([once(treasurer, "exit"), neighbour.disconnect(), agent.disconnect()]);
await network.close();
