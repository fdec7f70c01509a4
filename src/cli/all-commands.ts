import type { Command } from "commander";

/** In the order of `--help`. Commands import heavy modules inside their actions, so that `--help` is quick too. */
const COMMANDS: Record<string, () => Promise<Command>> = {
  ask: async () => (await import("./ask.js")).askCommand(),
  result: async () => (await import("./result.js")).resultCommand(),
  claim: async () => (await import("./claim.js")).claimCommand(),
  discover: async () => (await import("./discover.js")).discoverCommand(),
  keygen: async () => (await import("./keygen.js")).keygenCommand(),
  mcp: async () => (await import("./mcp.js")).mcpCommand(),
  serve: async () => (await import("./serve.js")).serveCommand(),
  storefront: async () => (await import("./storefront.js")).storefrontCommand(),
  new: async () => (await import("./new.js")).newCommand(),
  dev: async () => (await import("./dev.js")).devCommand(),
  run: async () => (await import("./run.js")).runCommand(),
  sandbox: async () => (await import("./sandbox.js")).sandboxCommand(),
  pool: async () => (await import("./pool.js")).poolCommand(),
  relay: async () => (await import("./relay.js")).relayCommand(),
  jobs: async () => (await import("./jobs.js")).jobsCommand(),
  nodes: async () => (await import("./nodes.js")).nodesCommand(),
  earnings: async () => (await import("./earnings.js")).earningsCommand(),
  refund: async () => (await import("./refund.js")).refundCommand(),
  backup: async () => (await import("./backup.js")).backupCommand(),
  doctor: async () => (await import("./doctor.js")).doctorCommand(),
  migrate: async () => (await import("./migrate.js")).migrateCommand(),
  agent: async () => (await import("./agent.js")).agentCommand(),
  mandate: async () => (await import("./mandate.js")).mandateCommand(),
  policy: async () => (await import("./policy.js")).policyCommand(),
};

/** Loads the command of this name alone or, if there is none, all of them, for the help or a suggestion. */
export function loadCommands(name: string): Promise<Command[]> {
  const named = Object.entries(COMMANDS).filter(([one]) => one === name || !Object.hasOwn(COMMANDS, name));
  return Promise.all(named.map(([, load]) => load()));
}
