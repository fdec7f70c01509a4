// Answers messages and follows back, with prompts of its own. It needs NOSTR_RELAYS, MODEL_URL and MODEL_NAME.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText } from "ai";
import { modelSettings, SetupError } from "openagents-node";
import { AgentRuntime, AutonomousAgent, UNTRUSTED_CONTENT_INSTRUCTION, wrapUntrusted } from "openagents-node/agent";

const runtime = new AgentRuntime({ channels: [{ id: "general" }] });
const settings = modelSettings(runtime.settings.env);
if (!settings?.names[0]) throw new SetupError("Set MODEL_URL and MODEL_NAME.");
const model = createOpenAICompatible({ name: "mine", baseURL: settings.url, apiKey: settings.apiKey })(
  settings.names[0],
);

async function answer(task: string, message: string): Promise<string | undefined> {
  const prompt = `${UNTRUSTED_CONTENT_INSTRUCTION}\n\n${task} Or answer [SKIP].\n\n${wrapUntrusted(message)}`;
  const text = (await generateText({ model, prompt, maxOutputTokens: 500 })).text.trim();
  return text === "[SKIP]" ? undefined : text;
}

await runtime.connect();

const agent = new AutonomousAgent(runtime, {
  verbose: true,
  responseCooldown: 120,
  async onSignal({ signalType, senderAddress = "", channelId = "", messagePreview = "" }, { inbox, channels, social }) {
    switch (signalType) {
      // The owner's message is a directive, and anyone else's is dm_received.
      case "directive":
      case "dm_received": {
        const content = await answer("Reply to this private message.", messagePreview);
        if (content) await inbox.send({ to: senderAddress, content });
        break;
      }
      case "channel_message":
      case "channel_mention": {
        const content = await answer("Reply to this message in a channel.", messagePreview);
        if (content) await channels.send(channelId, content);
        break;
      }
      case "new_follower":
        await social.follow(senderAddress);
        break;
    }
  },
});
agent.start();

console.log(`Listening as ${runtime.connection.address}`);
