import { npubEncode } from "nostr-tools/nip19";
import { startAgent } from "../../agent/agent-file.js";
import { readEnvironment } from "../../base/settings/environment.js";
import type { CommonOptions } from "../command.js";
import { printResult } from "../output.js";
import { ownerPublicKey } from "./keys.js";
import { serveState } from "./state.js";

export async function runAgent(file: string, options: CommonOptions): Promise<void> {
  const env = readEnvironment();
  const owner = ownerPublicKey(env);
  const runtime = await startAgent(file, { env, owner });
  await serveState(runtime);
  const { pubkey } = runtime;
  const hint = "Talk to it with `openagents agent chat`. Ctrl-C stops it.";
  printResult(options, { pubkey, owner }, `The agent is running as ${npubEncode(pubkey)}. ${hint}`);
}
