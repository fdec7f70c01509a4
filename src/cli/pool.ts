import type { Command } from "commander";
import { onShutdown } from "../base/shutdown.js";
import { type CommonOptions, command } from "./command.js";
import { printResult } from "./output.js";

export function poolCommand(): Command {
  return command(
    "pool",
    "Run a pool, which takes requests from NOSTR_RELAYS and hands them to the nodes that join it",
    "NOSTR_RELAYS=wss://relay.example.com openagents pool",
  ).action(async (options: CommonOptions) => {
    const { startPool } = await import("../pool/start.js");
    const { pubkey, port, close } = await startPool();
    onShutdown(close);
    printResult(options, { pubkey, port }, `Nodes can join on port ${port}. The pool answers as ${pubkey}.`);
  });
}
