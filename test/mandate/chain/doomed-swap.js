// Runs a swap, and is killed at the first line of its log in the given phase.
import { AgentRunner } from "openagents-node/agent";

const [config, proposal, fatal] = process.argv.slice(2);
await new AgentRunner(JSON.parse(config)).run(proposal, ({ phase }) => {
  if (phase === fatal) process.kill(process.pid, "SIGKILL");
});
