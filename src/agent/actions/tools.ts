import { messageOf } from "../../base/errors.js";
import { sanitizeForPrompt } from "../../base/prompt-fence.js";
import type { OfferedAction } from "../../client/actions.js";
import type { CallOptions, DiscoverOptions } from "../../client/options.js";
import { schemaOf } from "../../template/schema.js";
import type { AgentRuntime } from "../agent-runtime.js";
import type { Action, Risk } from "../core/action.js";
import { AGENT_RETENTION } from "../store/agent-store.js";

/** Every prompt carries each tool's schema. */
const MAX_TOOLS = 32;
const MAX_SCHEMA_CHARACTERS = 8000;

export interface ToolOptions extends DiscoverOptions, Pick<CallOptions, "encrypt" | "timeout"> {
  risk?: Risk;
}

/** The announced runners that are tagged `tool`, as actions. Their jobs are encrypted unless you say otherwise. */
export async function discoverTools(runtime: AgentRuntime, options: ToolOptions = {}): Promise<Action[]> {
  const tools = new Map<string, Action>();
  for (const offered of await runtime.client.actions(options)) {
    if (tools.size === MAX_TOOLS) break;
    if (!(Array.isArray(offered.meta.tags) && offered.meta.tags.includes("tool"))) continue;
    try {
      const tool = toAction(offered, options);
      if (!tools.has(tool.type)) tools.set(tool.type, tool);
    } catch (error) {
      runtime.log.debug(`A tool of ${offered.provider} was passed over: ${messageOf(error)}`);
    }
  }
  return [...tools.values()];
}

function toAction(offered: OfferedAction, { encrypt = true, timeout, risk }: ToolOptions): Action {
  const { name, provider, meta, sockets } = offered;
  const jsonSchema = schemaOf(sockets, "in");
  if (JSON.stringify(jsonSchema).length > MAX_SCHEMA_CHARACTERS)
    throw new Error("its sockets are too long for a prompt");
  return {
    // Anyone can announce any name, so the provider is a part of it.
    type: `${name.replace(/[^\w-]/g, "_").slice(0, 47)}_${provider.slice(0, 16)}`,
    description: sanitizeForPrompt(typeof meta.description === "string" ? meta.description : name, 300),
    // The client checks the arguments, with patterns that run in linear time. Those of zod do not.
    jsonSchema,
    risk,
    async handler({ data, runtime, spending }) {
      const job = await runtime.client.call(offered, data.message.args, { encrypt, timeout, ...spending });
      const { content } = await job.result();
      await runtime.store.values.set(`result:${job.id}`, provider, AGENT_RETENTION);
      return content;
    },
  };
}
