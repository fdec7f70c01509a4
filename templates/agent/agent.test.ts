import assert from "node:assert/strict";
import { test } from "node:test";
import { startAgent } from "openagents-node/agent";
import { scriptedModel, startNetwork, startPeer } from "openagents-node/testing";

test("answers its owner", async () => {
  const network = await startNetwork();
  const owner = await startPeer(network.relay.url);
  const model = scriptedModel("Hello!");
  const env = { NOSTR_RELAYS: network.relay.url, DATA_DIR: `${network.dataDir}/agent`, NWC: network.nwc("customer") };
  let agent: Awaited<ReturnType<typeof startAgent>> | undefined;
  try {
    agent = await startAgent("agent.json5", { env, model, owner: owner.pubkey });
    await owner.send(agent.pubkey, "Good morning");
    assert.equal(await owner.receive(), "Hello!");
    assert.match(model.prompts[0] ?? "", /Good morning/);
  } finally {
    owner.close();
    await agent?.disconnect();
    await network.close();
  }
});
