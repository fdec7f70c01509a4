// An agent is sent a private message, buys a job from the example node's runner, and replies with the result.
// It runs offline: the relay, the pool and the wallet are on loopback, the money is play money, and the model a script.
import { ActingAgent, AgentRuntime } from "openagents-node/agent";
import { KeywordsRunner } from "openagents-node/runners";
import { scriptedModel, startNetwork, startPeer } from "openagents-node/testing";

const TEXT = "Relays carry events. Agents read events, and agents act on events.";

const model = scriptedModel(
  [{ type: "my-new-action", args: { queries: [TEXT], k: 2, outputType: "text/plain" } }],
  (prompt) => `The keywords are: ${/"result":"(.*?)"/.exec(prompt)?.[1]}`,
);

const network = await startNetwork();
await network.join([new KeywordsRunner()], { env: { PRICE_MSATS: "2000" } });

const owner = await startPeer(network.relay.url);
const runtime = new AgentRuntime({
  env: { NOSTR_RELAYS: network.relay.url, DATA_DIR: `${network.dataDir}/agent` },
  owner: owner.pubkey,
  wallet: network.nwc("customer"),
  policy: { msatsPerDay: 10_000 },
});
await runtime.connect();

const actions = await runtime.tools({ providers: [network.pool.pubkey] });
new ActingAgent(runtime, { name: "Buyer", model, actions }).start();

await owner.send(runtime.pubkey, `What is this about? ${TEXT}`);
console.log(`The agent replies: ${await owner.receive()}`);
for (const { type, status, msats = 0 } of (await runtime.store.log.list()).reverse()) {
  if (type !== "chat") console.log(`${type}: ${status}, for ${msats} msats`);
}

owner.close();
await runtime.disconnect();
await network.close();
