import { createRequire } from "node:module";
import type { Command } from "commander";
import type { Spending } from "../client/index.js";
import { budgetOption, withBudget } from "./budget.js";
import { type CommonOptions, command } from "./command.js";
import { providerOption, withClient } from "./customer.js";
import { printProgress } from "./output.js";

interface McpOptions extends CommonOptions {
  provider: string[];
  relay?: string[];
  encrypt?: boolean;
  budget: number;
}

export function mcpCommand(): Command {
  return command(
    "mcp",
    "Serve providers' actions that are tagged `tool` to an AI assistant, by MCP over stdio",
    "openagents mcp --provider npub1… --relay wss://relay.example.com",
  )
    .requiredOption("-p, --provider <keys...>", "the providers to trust, by npub or hex key")
    .option("-r, --relay <urls...>", "the relays to use, in place of NOSTR_RELAYS")
    .option("-e, --encrypt", "encrypt even for a provider that does not announce that it can decrypt")
    .option("--no-encrypt", "send the requests in clear, for anyone to read")
    .addOption(budgetOption("in a UTC day"))
    .action((options: McpOptions) => withBudget(options.budget, (spending) => serve(options, spending), "day"));
}

async function serve({ provider: keys, relay, encrypt }: McpOptions, spending: Spending): Promise<void> {
  const providers = keys.flatMap((provider) => providerOption({ provider }) ?? []);
  const { serveStdio } = await import("@modelcontextprotocol/server/stdio");
  const { mcpServer } = await import("../mcp/server.js");
  const { version } = createRequire(import.meta.url)("openagents-node/package.json");
  await withClient({ relay }, async (client) => {
    const server = serveStdio(() =>
      mcpServer({
        client,
        providers,
        callOptions: { ...spending, encrypt },
        version,
        warn: printProgress,
      }),
    );
    await new Promise((resolve) => {
      process.stdin.on("end", resolve);
      process.on("SIGINT", resolve).on("SIGTERM", resolve);
    });
    // This aborts the calls that are under way, which cancels their jobs.
    await server.close();
  });
}
