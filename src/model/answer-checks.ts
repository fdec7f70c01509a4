import type { LanguageModelMiddleware } from "ai";
import { JobError } from "../base/errors.js";

type WrapOptions = Parameters<NonNullable<LanguageModelMiddleware["wrapGenerate"]>>[0];
type Prompt = WrapOptions["params"]["prompt"];
type Ending = Pick<Awaited<ReturnType<WrapOptions["doGenerate"]>>, "finishReason" | "usage">;

/** No server's context is smaller. A lower count says nothing about a cut: some servers leave cached tokens out. */
const SMALLEST_CONTEXT = 1000;
/** Pieces of text of which no common tokenizer puts two into one token. */
const TOKEN_PIECES = /\p{Script=Han}{1,4}|\p{L}{1,16}|\p{N}{1,3}/gu;
const USUAL_CHARACTERS_PER_TOKEN = 4;

/**
 * Makes a model's output its answer and nothing else, and fails a call whose answer would mislead: one made from a cut
 * prompt, or an empty one whose tokens all went on thinking.
 */
export const answerChecks: LanguageModelMiddleware = {
  specificationVersion: "v3",

  async wrapGenerate({ doGenerate, params }) {
    const result = await doGenerate();
    const content = result.content.map((part) =>
      part.type === "text" ? { ...part, text: answerIn(part.text) } : part,
    );
    const answered = content.some((part) => part.type === "tool-call" || (part.type === "text" && part.text.trim()));
    const fault = faultOf(params.prompt, result, answered);
    if (fault) throw fault;
    return { ...result, content };
  },

  async wrapStream({ doStream, params }) {
    const { stream, ...result } = await doStream();
    let output = "";
    let answer = "";
    let calledTool = false;
    const checked: typeof stream = stream.pipeThrough(
      new TransformStream({
        transform(part, controller) {
          calledTool ||= part.type === "tool-call";
          const fault = part.type === "finish" && faultOf(params.prompt, part, calledTool || answer.trim() !== "");
          if (fault) controller.enqueue({ type: "error", error: fault });
          if (part.type !== "text-delta" && part.type !== "text-end") return controller.enqueue(part);
          const added = part.type === "text-delta" ? part.delta : "";
          output += added;
          // Hold back a beginning that may yet turn out to be the opening tag.
          if (part.type === "text-delta" && "<think>".startsWith(output.trimStart())) return;
          const delta = answer ? added : answerIn(output);
          answer += delta;
          if (delta) controller.enqueue({ type: "text-delta", id: part.id, delta });
          if (part.type === "text-end") controller.enqueue(part);
        },
      }),
    );
    return { ...result, stream: checked };
  },
};

/** Removes the `<think>` block with which some servers let a model's output begin, even if it is not complete yet. */
function answerIn(output: string): string {
  return output.replace(/^\s*<think>[\s\S]*?(<\/think>\s*|$)/, "");
}

function faultOf(prompt: Prompt, { finishReason, usage }: Ending, answered: boolean): JobError | undefined {
  const tokens = usage.inputTokens.total ?? 0;
  if (tokens >= SMALLEST_CONTEXT && isLongerThan(tokens, textOf(prompt))) {
    return new JobError(`The prompt is too long: the model's server read only ${tokens} tokens of it.`);
  }
  if (answered || finishReason.unified !== "length") return undefined;
  return new JobError("The model used up its tokens on thinking, and gave no answer.");
}

/**
 * Returns whether a text must have more tokens than the server counted. Ollama drops the start of a prompt that does
 * not fit, with no error. We do not have its tokenizer, so there are two signs: the count is below the least that the
 * text can have, or it is below the usual and is exactly the size of a context, a power of two.
 */
function isLongerThan(tokens: number, text: string): boolean {
  if (tokens < (text.match(TOKEN_PIECES)?.length ?? 0) * 0.9) return true;
  return Number.isInteger(Math.log2(tokens)) && tokens < text.length / USUAL_CHARACTERS_PER_TOKEN;
}

function textOf(prompt: Prompt): string {
  return prompt
    .flatMap(({ content }) =>
      typeof content === "string"
        ? content
        : content.map((part) => {
            if (part.type === "tool-result" && "value" in part.output) return JSON.stringify(part.output.value);
            return part.type === "text" ? part.text : "";
          }),
    )
    .join("\n");
}
