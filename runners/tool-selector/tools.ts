import { type JSONSchema7, jsonSchema, type ToolSet, tool } from "ai";
import { type OfferedAction, SetupError, schemaOf } from "openagents-node";

const MAX_DESCRIPTION_LENGTH = 1000;
/** OpenAI allows 64 characters. The rest is room for a suffix that makes the name unique. */
const MAX_NAME_LENGTH = 56;

export type ToolCaller = (action: OfferedAction, input: Record<string, unknown>) => Promise<unknown>;

/** Turns actions into a model's tools: as many, in order, as can be described in `maxLength` characters. */
export function toModelTools(actions: readonly OfferedAction[], maxLength: number, call: ToolCaller): ToolSet {
  const tools = new Map<string, ToolSet[string]>();
  let left = maxLength;
  for (const action of distinct(actions)) {
    const schema = inputSchemaOf(action);
    const { description: text } = action.meta;
    const description = typeof text === "string" ? text.slice(0, MAX_DESCRIPTION_LENGTH) : "";
    const length = JSON.stringify([description, schema]).length;
    if (!schema || length > left) continue;
    left -= length;
    const plain = action.name.replace(/[^a-z0-9-]+/gi, "-").slice(0, MAX_NAME_LENGTH) || "tool";
    const inputSchema = jsonSchema<Record<string, unknown>>(schema);
    const name = tools.has(plain) ? `${plain}_${tools.size}` : plain;
    tools.set(name, tool({ description, inputSchema, execute: (input) => call(action, input) }));
  }
  return Object.fromEntries(tools);
}

/** Removes duplicates, which arise because every replica of a runner announces its action. */
function distinct(actions: readonly OfferedAction[]): OfferedAction[] {
  return actions.filter(
    ({ provider, name }, index) => actions.findIndex((one) => one.provider === provider && one.name === name) === index,
  );
}

/** Returns `undefined` for malformed sockets, so that one bad announcement does not fail every job. */
function inputSchemaOf({ sockets }: OfferedAction): JSONSchema7 | undefined {
  try {
    return schemaOf(sockets, "in") as JSONSchema7;
  } catch (error) {
    if (error instanceof SetupError) return undefined;
    throw error;
  }
}
