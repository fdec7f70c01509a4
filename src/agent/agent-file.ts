import { z } from "zod";
import { SetupError } from "../base/errors.js";
import { readJson5 } from "../base/json5-file.js";
import { readEnvironment, setting } from "../base/settings/environment.js";
import { secretText } from "../base/settings/formats.js";
import { ActingAgent } from "./acting-agent.js";
import { BUILT_IN_ACTIONS } from "./actions/index.js";
import { toolsAmong } from "./actions/tools.js";
import { AgentRuntime } from "./agent-runtime.js";
import * as field from "./core/fields.js";
import type { RuntimeOptions } from "./core/options.js";
import type { Action } from "./engine/action-api.js";
import type { AgentDefinition } from "./engine/agent-definition.js";

const msats = z.int().min(0);

const BOUGHT_TOOL = z.strictObject({
  provider: field.pubkey,
  name: z.string().trim().min(1).optional(),
  maxPrice: msats.optional(),
  approve: z.boolean().default(false),
});

const AGENT_FILE = z.strictObject({
  name: z.string().trim().min(1),
  description: z.string().optional(),
  instructions: z.string().optional(),
  actions: z.array(z.enum(Object.keys(BUILT_IN_ACTIONS) as (keyof typeof BUILT_IN_ACTIONS)[])).default([]),
  tools: z.array(BOUGHT_TOOL).default([]),
  channels: z
    .array(
      z.union([field.groupId.transform((id) => ({ id })), z.strictObject({ id: field.groupId, relay: field.relay })]),
    )
    .default([]),
  budget: msats.default(0),
});

/**
 * Starts the agent that a file describes, as `openagents agent run` does, and returns its connected runtime. With a
 * budget, it pays from the wallet in NWC. The options override the file and the settings.
 *
 * @example
 * ```ts
 * import { startAgent } from "openagents-node/agent";
 *
 * const runtime = await startAgent("agent.json5");
 * console.log(runtime.pubkey);
 * ```
 */
export async function startAgent(
  file: string,
  options: RuntimeOptions & Pick<AgentDefinition, "model"> = {},
): Promise<AgentRuntime> {
  const { data, error } = AGENT_FILE.safeParse(readJson5(file));
  if (error) throw new SetupError(`Fix ${file}. ${field.describeIssues(error)}`);
  const { actions: builtIn, tools, channels, budget, ...persona } = data;
  const { model, env = readEnvironment(), ...overrides } = options;
  const wallet = budget > 0 ? (overrides.wallet ?? setting(env, "NWC", secretText)) : undefined;
  if (budget > 0 && !wallet) throw new SetupError("A budget needs a wallet. Set NWC to its Nostr Wallet Connect URL.");
  const policy = { msatsPerDay: budget, ...overrides.policy };
  const runtime = new AgentRuntime({ channels, wallet, ...overrides, policy, env });
  try {
    await runtime.connect();
    const bought = await Promise.all(tools.map((tool) => actionsFor(tool, runtime)));
    const actions = [...builtIn.map((type) => BUILT_IN_ACTIONS[type]), ...bought.flat()];
    new ActingAgent(runtime, { ...persona, model, actions }).start();
    return runtime;
  } catch (failure) {
    await runtime.disconnect();
    throw failure;
  }
}

/** A tool that is missing is only a warning, so that the agent still starts and collects the jobs that it has paid for. */
async function actionsFor(tool: z.output<typeof BOUGHT_TOOL>, runtime: AgentRuntime): Promise<Action[]> {
  const { provider, name, maxPrice, approve } = tool;
  const offered = await runtime.client.actions({ providers: [provider] });
  const wanted = offered.filter((one) => name === undefined || one.name.toLowerCase() === name.toLowerCase());
  const actions = toolsAmong(wanted, runtime.log, { maxPrice, risk: approve ? "dangerous" : "caution" });
  if (actions.length === 0) runtime.log.warn(`${provider} announces no usable tool${name ? ` named ${name}` : ""}.`);
  return actions;
}
