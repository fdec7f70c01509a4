import type { LanguageModel } from "ai";

/** One answer of a scripted model: a text, or the actions that it chooses. A tool's `type` may be just its name. */
export type ScriptedAnswer = string | { type: string; args?: unknown }[];

/** A model for an agent's `model`. `prompts` has the text of each prompt that it was given. */
export type ScriptedModel = Extract<LanguageModel, { specificationVersion: "v3" }> & { prompts: string[] };

const NO_USAGE = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
};

/**
 * Returns a model that gives these answers in turn, and then `[SKIP]`. An answer may be a function of the prompt.
 *
 * @example
 * ```ts
 * import { scriptedModel } from "openagents-node/testing";
 *
 * export const model = scriptedModel([{ type: "roll", args: { sides: 6 } }], (prompt) => `I read: ${prompt}`);
 * ```
 */
export function scriptedModel(...script: (ScriptedAnswer | ((prompt: string) => ScriptedAnswer))[]): ScriptedModel {
  const prompts: string[] = [];
  return {
    specificationVersion: "v3",
    provider: "script",
    modelId: "script",
    supportedUrls: {},
    prompts,
    async doGenerate({ prompt: messages, tools = [] }) {
      const parts = messages.flatMap((message) => (message.role === "user" ? message.content : []));
      const prompt = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
      const next = script[prompts.push(prompt) - 1] ?? "[SKIP]";
      const answer = typeof next === "function" ? next(prompt) : next;
      const toolNamed = (type: string): string =>
        tools.find(({ name }) => name.replace(/_[0-9a-f]{16}$/, "") === type)?.name ?? type;
      const content =
        typeof answer === "string"
          ? [{ type: "text" as const, text: answer }]
          : answer.map(({ type, args = {} }, index) => ({
              type: "tool-call" as const,
              toolCallId: String(index),
              toolName: toolNamed(type),
              input: JSON.stringify(args),
            }));
      const unified = typeof answer === "string" ? "stop" : "tool-calls";
      return { content, finishReason: { unified, raw: undefined }, usage: NO_USAGE, warnings: [] };
    },
    doStream: () => Promise.reject(new Error("A scripted model does not stream.")),
  };
}
