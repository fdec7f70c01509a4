import { type Fields, fieldsOf, parseFields } from "../base/json.js";

/** The parameters that a request can do without. The limit on tokens is not one: it bounds the operator's cost. */
const OPTIONAL_PARAMETERS = ["temperature", "top_p", "top_k", "frequency_penalty", "stream_options"];

/** How llama.cpp and Ollama say that one text is too long to embed. */
const INPUT_TOO_LONG = /too large to process|larger than the max context|exceeds the context length/;

/** The models, as URL and name, that have accepted `max_completion_tokens` after refusing `max_tokens`. */
const wantsCompletionTokens = new Set<string>();

/**
 * `fetch` for OpenAI-compatible endpoints, which differ in what they accept and do not say so beforehand. When one
 * refuses a request because of a parameter or a tool, the request is sent again without it. A refusal costs no tokens.
 *
 * Only the name of the token limit is remembered. Any other refusal may be of one customer's value, and must not change
 * the next customer's request.
 */
export const adaptingFetch: typeof fetch = async (url, init) => {
  let request = parseFields(String(init?.body));
  const model = `${url} ${request.model}`;
  if (wantsCompletionTokens.has(model)) request = withCompletionTokens(request);
  for (;;) {
    const response = await fetch(url, { ...init, body: JSON.stringify(request) });
    if (response.ok && "max_completion_tokens" in request) wantsCompletionTokens.add(model);
    if (![400, 422, 500].includes(response.status)) return response;
    const refusal = await response.clone().text();
    // llama.cpp gives this the status 500, at which the AI SDK would wait and send the same text again.
    if ("input" in request && INPUT_TOO_LONG.test(refusal)) return new Response(refusal, { status: 413 });
    const adapted = response.status !== 500 && adapt(request, refusal);
    if (!adapted) return response;
    request = adapted;
  }
};

/** Returns the request without what the refusal names, or `undefined` if it names nothing that can be left out. */
function adapt(request: Fields, refusal: string): Fields | undefined {
  if (request.max_tokens !== undefined && refusal.includes("max_completion_tokens"))
    return withCompletionTokens(request);

  const tools = Array.isArray(request.tools) ? request.tools : [];
  const index = refusal.match(/(?:tools\[(\d+)\]\.function\b|function_declarations\[(\d+)\])/)?.findLast(Boolean);
  const usable = tools.filter(
    (tool, at) => String(at) !== index && !refusal.includes(`for function '${fieldsOf(fieldsOf(tool).function).name}'`),
  );
  if (usable.length < tools.length) {
    return usable.length > 0 ? { ...request, tools: usable } : { ...request, tools: undefined, tool_choice: undefined };
  }

  const refused = OPTIONAL_PARAMETERS.find((name) => request[name] !== undefined && refusal.includes(name));
  return refused ? { ...request, [refused]: undefined } : undefined;
}

/** OpenAI's reasoning models know only this name for the limit, while Ollama silently ignores it. */
function withCompletionTokens({ max_tokens, ...request }: Fields): Fields {
  return { ...request, max_completion_tokens: max_tokens };
}
