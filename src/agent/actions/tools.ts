import { messageOf, SetupError } from "../../base/errors.js";
import { sanitizeForPrompt } from "../../base/prompt-fence.js";
import type { OfferedAction } from "../../client/actions.js";
import { blameProvider } from "../../template/blame-provider.js";
import { SocketValidator } from "../../template/socket-validator.js";
import { isMsats } from "../../wallet/untrusted.js";
import type { Action, AgentContext, ToolOptions } from "../engine/action-api.js";
import { AGENT_RETENTION } from "../store/agent-store.js";

/** Every prompt includes each tool's schema, so their number and size are limited. */
const MAX_TOOLS = 32;
const MAX_SCHEMA_CHARACTERS = 8000;

/** Returns the announced runners that are tagged `tool`, as actions whose handlers buy a job. */
export async function discoverTools(
  { client, log }: Pick<AgentContext, "client" | "log">,
  options: ToolOptions = {},
): Promise<Action[]> {
  return toolsAmong(await client.actions(options), log, options);
}

/** Turns those of the announced actions that are tagged `tool` into an agent's actions. */
export function toolsAmong(
  announced: readonly OfferedAction[],
  log: AgentContext["log"],
  options: ToolOptions,
): Action[] {
  if (options.maxPrice !== undefined && !isMsats(options.maxPrice)) {
    throw new SetupError(`maxPrice must be a whole number of millisats, not ${options.maxPrice}.`);
  }
  const tools = new Map<string, Action>();
  for (const offered of announced) {
    if (tools.size === MAX_TOOLS) break;
    if (!(Array.isArray(offered.meta.tags) && offered.meta.tags.includes("tool"))) continue;
    try {
      const tool = toAction(offered, options);
      if (!tools.has(tool.type)) tools.set(tool.type, tool);
    } catch (error) {
      log.info(`A tool of ${offered.provider} was skipped: ${messageOf(error)}`);
    }
  }
  return [...tools.values()];
}

function toAction(offered: OfferedAction, { encrypt = true, timeout, risk, maxPrice }: ToolOptions): Action {
  const { name, provider, meta, sockets } = offered;
  // Compiling finds an invalid schema, for which the model's server could refuse every prompt.
  const jsonSchema = blameProvider(() => new SocketValidator(sockets, "in")).schema;
  if (JSON.stringify(jsonSchema).length > MAX_SCHEMA_CHARACTERS)
    throw new Error("its sockets are too long for a prompt");
  return {
    // Anyone can announce any name, so the type includes the provider's key.
    type: `${name.replace(/[^\w-]/g, "_").slice(0, 47)}_${provider.slice(0, 16)}`,
    description: sanitizeForPrompt(typeof meta.description === "string" ? meta.description : name, 300),
    // There is no zod schema, because zod would run the provider's patterns with backtracking. The client checks the
    // arguments, in linear time.
    jsonSchema,
    risk,
    price: priceOf(offered, maxPrice),
    private: Boolean(encrypt),
    async handler({ data, runtime, spending }) {
      const job = await runtime.client.call(offered, data.message.args, { encrypt, timeout, ...spending });
      const { content } = await job.result();
      // The `attestation_opportunity` scan counts these.
      await runtime.store.values.set(`result:${job.id}`, provider, AGENT_RETENTION);
      return content;
    },
  };
}

/** The most that one call pays. Throws if the tool may cost more than the program has allowed. */
function priceOf({ price }: OfferedAction, maxPrice?: number): number {
  if (price === "flexible" && maxPrice === undefined) throw new Error("it has no fixed price, so it needs a maxPrice");
  if (typeof price !== "number") return maxPrice ?? 0;
  if (price > (maxPrice ?? price)) throw new Error(`its price of ${price} msats is over maxPrice`);
  return price;
}
