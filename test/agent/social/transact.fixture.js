import { AgentRuntime, SocialTools } from "openagents-node/agent";

// Performs one action, so that a test can kill it halfway.
const { options, social, type, args } = JSON.parse(process.argv[2] ?? "");
const runtime = new AgentRuntime(options);
new SocialTools(runtime, social);
await runtime.connect();
console.log(await runtime.perform(type, args));
await runtime.disconnect();
