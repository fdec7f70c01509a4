import type { ModelRequest } from "./mock-model.js";

/** How one kind of server differs from a plain one. */
export interface ServerDialect {
  /** Returns the status and the body with which it refuses a request. */
  refuse?(request: ModelRequest): [number, object] | undefined;
  /** The most tokens of a prompt that it reads. It drops the rest, with no error. */
  context?: number;
}

/** A rough tokenizer: four bytes a token. */
export const tokensIn = (text: string) => Math.ceil(Buffer.byteLength(text) / 4);

const invalid = (message: string, param: string | null): [number, object] => [
  400,
  { error: { message, type: "invalid_request_error", param } },
];

const lacksItems = (schema: unknown): boolean =>
  typeof schema === "object" &&
  schema !== null &&
  ((Reflect.get(schema, "type") === "array" && !("items" in schema)) || Object.values(schema).some(lacksItems));

export const SERVERS = {
  /** One of OpenAI's reasoning models. It names one fault at a time. */
  openai: {
    refuse({ max_tokens, top_k, temperature, tools = [] }) {
      if (top_k !== undefined) return invalid("Unrecognized request argument supplied: top_k", null);
      if (max_tokens !== undefined) {
        const message = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
        return invalid(`Unsupported parameter: ${message}`, "max_tokens");
      }
      if (temperature !== undefined && temperature !== 1) {
        return invalid(`Unsupported value: 'temperature' does not support ${temperature}.`, "temperature");
      }
      const at = tools.findIndex((tool) => lacksItems(tool.function.parameters));
      const message = `Invalid schema for function '${tools[at]?.function.name}': array schema missing items.`;
      return at < 0 ? undefined : invalid(message, `tools[${at}].function.parameters`);
    },
  },
  ollama: {
    context: 4096,
    refuse({ tools }) {
      const message = "json: cannot unmarshal array into Go struct field .tools.function.parameters.properties.type";
      return JSON.stringify(tools ?? []).includes('"type":[') ? invalid(message, null) : undefined;
    },
  },
  "llama.cpp": {
    refuse({ input = [], tools }) {
      if (JSON.stringify(tools ?? []).includes('"not":'))
        return [500, { error: { code: 500, message: "JSON schema conversion failed:\nUnrecognized schema" } }];
      const tokens = Math.max(...input.map(tokensIn));
      const message = `input (${tokens} tokens) is too large to process. increase the physical batch size`;
      return tokens > 512 ? [500, { error: { code: 500, message, type: "server_error" } }] : undefined;
    },
  },
  gemini: {
    refuse: ({ input = [] }) =>
      input.length > 100
        ? [400, [{ error: { code: 400, message: "at most 100 requests can be in one batch" } }]]
        : undefined,
  },
} satisfies Record<string, ServerDialect>;
