// An agent is sent a private message, buys a job from the example node's runner, and replies with the result.
// It runs offline: the relay, the pool and the wallet are on loopback, the money is play money, and the model a script.
import { MockLanguageModelV3 } from "ai/test";
import { ActingAgent, AgentRuntime, AutonomousAgent } from "openagents-node/agent";
import { KeywordsRunner } from "openagents-node/runners";
import { startNetwork } from "openagents-node/testing";

const TEXT = "Relays carry events. Agents read events, and agents act on events.";

const model = new MockLanguageModelV3({
  async doGenerate({ prompt, tools = [] }) {
    const result = /result\W+((?:\w+, )+\w+)/.exec(JSON.stringify(prompt))?.[1];
    const [toolName, input] = result
      ? ["chat", { text: `The keywords are: ${result}` }]
      : [tools.find(({ name }) => name !== "chat")?.name ?? "", { queries: [TEXT], k: 2, outputType: "text/plain" }];
    return {
      content: [{ type: "tool-call", toolCallId: "1", toolName, input: JSON.stringify(input) }],
      finishReason: { unified: "tool-calls", raw: undefined },
      usage: {
        inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
        outputTokens: { total: 0, text: 0, reasoning: 0 },
      },
      warnings: [],
    };
  },
});

const network = await startNetwork();
await network.join([new KeywordsRunner()], { env: { PRICE_MSATS: "2000" } });

const envOf = (name: string): Record<string, string> => ({
  NOSTR_RELAYS: network.relay.url,
  DATA_DIR: `${network.dataDir}/${name}`,
});

const owner = new AgentRuntime({ env: envOf("owner") });
const runtime = new AgentRuntime({
  env: envOf("agent"),
  owner: owner.pubkey,
  wallet: network.nwc("customer"),
  policy: { msatsPerDay: 10_000 },
});
await Promise.all([owner.connect(), runtime.connect()]);

const actions = await runtime.tools({ providers: [network.pool.pubkey] });
new ActingAgent(runtime, { name: "Buyer", model, actions }).start();

await owner.inbox.send({ to: runtime.pubkey, content: `What is this about? ${TEXT}` });
const reply = await new Promise((resolve) => {
  new AutonomousAgent(owner, { verbose: false, onSignal: (signal) => resolve(signal.messagePreview) }).start();
});
console.log(`The agent replies: ${reply}`);
for (const { type, status, msats = 0 } of (await runtime.store.log.list()).reverse()) {
  if (type !== "chat") console.log(`${type}: ${status}, for ${msats} msats`);
}

await Promise.all([owner.disconnect(), runtime.disconnect()]);
await network.close();
