import type { Command } from "commander";
import { onShutdown } from "../base/shutdown.js";
import { type CommonOptions, command } from "./command.js";
import { printResult } from "./output.js";

export function policyCommand(): Command {
  return command(
    "policy",
    "Hold the wallet in POLICY_NWC, and pay for an agent only what POLICY_VOTERS have approved",
    'POLICY_NWC="nostr+walletconnect://…" POLICY_VOTERS=npub1… openagents policy',
  ).action(async (options: CommonOptions) => {
    const { startPolicy } = await import("../mandate/policy-server.js");
    const { url, pubkey, close } = await startPolicy();
    onShutdown(close);
    printResult(options, { url, pubkey }, `Providers see the key ${pubkey}.\nThe policy takes orders at ${url}`);
  });
}
