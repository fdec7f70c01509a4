import type { Command } from "commander";
import { limitHeapGrowth } from "../base/heap-growth.js";
import { onShutdown } from "../base/shutdown.js";
import { openDashboard } from "../dashboard/open.js";
import { type CommonOptions, command } from "./command.js";
import { printResult } from "./output.js";

export function poolCommand(): Command {
  return command(
    "pool",
    "Run a pool, which takes requests from NOSTR_RELAYS and hands them to the nodes that join it",
    "NOSTR_RELAYS=wss://relay.example.com openagents pool",
  ).action(async (options: CommonOptions) => {
    const { startPool } = await import("../pool/start.js");
    const { pubkey, port, dashboard, failed, close } = await startPool({ dashboard: openDashboard });
    limitHeapGrowth();
    // Starting a worker thread resets the young generation's flag.
    process.on("worker", (worker) => worker.once("online", limitHeapGrowth));
    onShutdown(close);
    void failed.then(() => process.exit(1));
    const link = dashboard ? `\nThe dashboard is at ${dashboard}` : "";
    printResult(
      options,
      { pubkey, port, dashboard },
      `Nodes can join on port ${port}. The pool answers as ${pubkey}.${link}`,
    );
  });
}
