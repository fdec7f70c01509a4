// Runs a mandate, and is killed at the first line of its log that matches.
import { AgentRunner } from "openagents-node/agent";

const [proposal, fatal] = process.argv.slice(2);
await new AgentRunner().run(proposal, ({ phase, message }) => {
  if (`${phase} ${message}`.startsWith(fatal)) process.kill(process.pid, "SIGKILL");
});
