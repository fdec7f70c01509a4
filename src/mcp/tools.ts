import { hash } from "node:crypto";
import type { Tool } from "@modelcontextprotocol/server";
import { messageOf } from "../base/errors.js";
import { toText } from "../base/json.js";
import { describePrice, type OfferedAction } from "../client/actions.js";
import { blameProvider } from "../template/blame-provider.js";
import { hasFile } from "../template/file-socket.js";
import { schemaOf } from "../template/schema.js";
import { SocketValidator } from "../template/socket-validator.js";

// Providers write the names, descriptions and schemas, and these go into a model's context. So each is bounded.
const MAX_TOOLS_PER_PROVIDER = 64;
const MAX_DESCRIPTION = 1024;
const MAX_SCHEMA = 8192;
/** The longest name before its suffix. Together they stay within the 64 characters that model APIs allow. */
const MAX_STEM = 40;
/** The input names that model APIs accept. One invalid name makes them reject the whole conversation. */
const INPUT_NAME = /^[\w.-]{1,64}$/;
/** Characters that a model reads and a person does not see. */
const INVISIBLE = /(?![\n\t])[\p{Cc}\p{Cf}\p{Cs}]/gu;

/** An MCP tool, and the action that a call of it goes to. */
export interface OfferedTool {
  tool: Tool;
  action: OfferedAction;
}

export function isTool({ meta }: Pick<OfferedAction, "meta">): boolean {
  return Array.isArray(meta.tags) && meta.tags.includes("tool");
}

/**
 * Turns the actions that are tagged `tool` into MCP tools, by name. If a provider has two actions of one name, the first
 * is used. `skipped` is called with the reason for each that is left out.
 */
export function toMcpTools(
  actions: readonly OfferedAction[],
  skipped: (why: string) => void,
): Map<string, OfferedTool> {
  const chosen = new Map<string, OfferedAction>();
  const counts = new Map<string, number>();
  for (const action of actions) {
    const { provider, name } = action;
    const key = `${provider} ${name}`;
    if (!isTool(action) || chosen.has(key)) continue;
    const count = (counts.get(provider) ?? 0) + 1;
    counts.set(provider, count);
    if (count <= MAX_TOOLS_PER_PROVIDER) chosen.set(key, action);
    if (count === MAX_TOOLS_PER_PROVIDER + 1) skipped(`Only ${count - 1} of the tools of ${provider} are served.`);
  }

  const stems = [...chosen.values()].map(stemOf);
  const tools = new Map<string, OfferedTool>();
  for (const [key, action] of chosen) {
    const stem = stemOf(action);
    // Names that collide get a suffix. No stem has an underscore, so a provider cannot imitate a suffixed name.
    const name = stems.indexOf(stem) === stems.lastIndexOf(stem) ? stem : `${stem}_${hash("sha256", key).slice(0, 16)}`;
    try {
      const written = toText(action.meta.description ?? "")
        .slice(0, MAX_DESCRIPTION)
        .replace(INVISIBLE, "");
      const description = action.price
        ? `${written}\n\nPrice of each call: ${describePrice(action.price)}.`.trim()
        : written;
      tools.set(name, {
        action,
        tool: { name, description, inputSchema: toolSchemaOf(action, "in"), outputSchema: outputSchemaOf(action) },
      });
    } catch (error) {
      skipped(`The tool ${name} of ${action.provider} is left out. ${messageOf(error)}`);
    }
  }
  return tools;
}

function stemOf({ name }: OfferedAction): string {
  return (
    name
      .toLowerCase()
      .match(/[a-z0-9]+/g)
      ?.join("-")
      .slice(0, MAX_STEM) ?? "tool"
  );
}

/** A file comes as content of its own, so it has no schema. Nor has an action whose outputs cannot be described. */
function outputSchemaOf(action: OfferedAction): Tool["outputSchema"] {
  try {
    const schema = toolSchemaOf(action, "out");
    return Object.keys(schema.properties ?? {}).length > 0 && !hasFile(schemaOf(action.sockets, "out"))
      ? schema
      : undefined;
  } catch {
    return undefined;
  }
}

function toolSchemaOf({ sockets }: OfferedAction, side: "in" | "out"): Tool["inputSchema"] {
  // Compiling the schema throws if it is invalid.
  const { schema } = blameProvider(() => new SocketValidator(sockets, side));
  if (!Object.keys(schema.properties ?? {}).every((name) => INPUT_NAME.test(name))) {
    throw new Error("An input's name may have 64 letters, digits, dots, hyphens and underscores.");
  }
  const json = JSON.stringify(schema, (key, value: unknown) => {
    if (key === "required" && Array.isArray(value) && value.length === 0) return undefined;
    return key === "description" && typeof value === "string" ? value.replace(INVISIBLE, "") : value;
  });
  if (json.length > MAX_SCHEMA) throw new Error(`Its schema may have ${MAX_SCHEMA} characters, not ${json.length}.`);
  return JSON.parse(json);
}
