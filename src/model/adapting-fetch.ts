import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { HOUR } from "../base/clock.js";
import { type Fields, fieldsOf, parseFields } from "../base/json.js";

/** The parameters that a request can do without. The limit on tokens is not one: it bounds the operator's cost. */
const OPTIONAL_PARAMETERS = ["temperature", "top_p", "top_k", "frequency_penalty", "stream_options"];

/** How llama.cpp and Ollama say that one text is too long to embed. */
const INPUT_TOO_LONG = /too large to process|larger than the max context|exceeds the context length/;

type Send = (request: Fields) => Promise<Response>;

const REFUSED = [400, 422, 500];
/** How Ollama and llama.cpp refuse a tool's schema. They do not say which tool it was. */
const ABOUT_TOOLS = /\btools\b|schema|grammar/i;

/** Whether a model has accepted a tool by itself, by a hash of both. */
const acceptedTools = new LRUCache<string, boolean>({ max: 1000, ttl: HOUR });

/** The models, as URL and name, that have accepted `max_completion_tokens` after refusing `max_tokens`. */
const wantsCompletionTokens = new Set<string>();

/**
 * `fetch` for OpenAI-compatible endpoints, which differ in what they accept and do not say so beforehand. When one
 * refuses a request because of a parameter or a tool, the request is sent again without it. A refusal costs no tokens.
 *
 * Only the name of the token limit, and what trials of tools have shown, are remembered. Any other refusal may be of one customer's value, and must not change
 * the next customer's request.
 */
export const adaptingFetch: typeof fetch = async (url, init) => {
  let request = parseFields(String(init?.body));
  const model = `${url} ${request.model}`;
  if (wantsCompletionTokens.has(model)) request = withCompletionTokens(request);
  const send: Send = (body) => fetch(url, { ...init, body: JSON.stringify(body) });
  for (;;) {
    const response = await send(request);
    if (response.ok && "max_completion_tokens" in request) wantsCompletionTokens.add(model);
    if (!REFUSED.includes(response.status)) return response;
    const refusal = await response.clone().text();
    // llama.cpp gives this the status 500, at which the AI SDK would wait and send the same text again.
    if ("input" in request && INPUT_TOO_LONG.test(refusal)) return new Response(refusal, { status: 413 });
    const adapted =
      (response.status !== 500 && adapt(request, refusal)) ||
      (ABOUT_TOOLS.test(refusal) && (await withAcceptedTools(request, model, send)));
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

/**
 * Tries each tool by itself, in a request for one token, and returns the request with those that passed. Returns
 * `undefined` if all did, or none: then the fault is not one tool's.
 */
async function withAcceptedTools(request: Fields, model: string, send: Send): Promise<Fields | undefined> {
  const tools = Array.isArray(request.tools) ? request.tools : [];
  if (tools.length < 2) return undefined;
  const limit = "max_completion_tokens" in request ? { max_completion_tokens: 1 } : { max_tokens: 1 };
  const trial = { model: request.model, messages: [{ role: "user", content: "Hi" }], ...limit };
  const accepted: unknown[] = [];
  for (const tool of tools) {
    const key = hash("sha256", model + JSON.stringify(tool));
    if (!acceptedTools.has(key)) {
      const response = await send({ ...trial, tools: [tool] });
      const text = await response.text();
      if (response.ok || (REFUSED.includes(response.status) && ABOUT_TOOLS.test(text)))
        acceptedTools.set(key, response.ok);
    }
    if (acceptedTools.get(key) !== false) accepted.push(tool);
  }
  return accepted.length > 0 && accepted.length < tools.length ? { ...request, tools: accepted } : undefined;
}

/** OpenAI's reasoning models know only this name for the limit, while Ollama silently ignores it. */
function withCompletionTokens({ max_tokens, ...request }: Fields): Fields {
  return { ...request, max_completion_tokens: max_tokens };
}
