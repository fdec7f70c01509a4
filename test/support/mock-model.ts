import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { type ServerDialect, tokensIn } from "./model-servers.js";

export interface ModelRequest {
  model: string;
  messages: { role: string; content: string }[];
  tools?: { function: { name: string; description: string; parameters: object } }[];
  input?: string[];
  [field: string]: unknown;
}

export interface Reply {
  /** Streamed a word at a time. */
  text?: string;
  /** What the model thinks first. It is sent apart from the text, as Ollama does. */
  reasoning?: string;
  /** Whether the model reaches its limit of tokens. */
  cutShort?: boolean;
  calls?: { name: string; input: unknown }[];
  /** An HTTP error in place of an answer. A 429 asks for a retry at once. */
  status?: number;
  /** How the stream breaks before its last chunk: the connection drops, the response ends early, or it hangs. */
  breaks?: "drop" | "end" | "hang";
}

type Script = string | Reply | ((request: ModelRequest) => string | Reply);

/** An OpenAI-compatible endpoint on loopback, until the test ends. With no reply queued it echoes the last message. */
export class MockModel {
  readonly requests: (ModelRequest & { authorization?: string })[] = [];
  /** How many responses the caller has hung up on. */
  abandoned = 0;
  /** Computes an embedding. By default it is the count of each letter in the text. */
  embed = (text: string) => [..."abcdefghijklmnopqrstuvwxyz"].map((one) => text.toLowerCase().split(one).length - 1);
  dialect: ServerDialect = {};
  readonly #script: Script[] = [];
  readonly #server = createServer((request, response) => void this.#serve(request, response));

  static async start(...script: Script[]) {
    const model = new MockModel().reply(...script);
    await once(model.#server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void model.#server.close().closeAllConnections());
    return model;
  }

  get url() {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/v1`;
  }

  /** The settings that make a node use it. */
  get env() {
    return { MODEL_URL: this.url, MODEL_NAME: "mock" };
  }

  /** Queues the replies to the next requests. */
  reply(...script: Script[]) {
    this.#script.push(...script);
    return this;
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse) {
    const request = (await json(incoming)) as ModelRequest;
    this.requests.push({ ...request, authorization: incoming.headers.authorization });
    const send = (status: number, body: object) =>
      response.writeHead(status, { "content-type": "application/json", "retry-after-ms": 1 }).end(JSON.stringify(body));
    const refusal = this.dialect.refuse?.(request);
    if (refusal) return send(...refusal);
    const next = this.#script.shift() ?? request.messages?.at(-1)?.content ?? "";
    const made = typeof next === "function" ? next(request) : next;
    const reply = typeof made === "string" ? { text: made } : made;

    if (reply.status) return send(reply.status, { error: { message: `The mock answers ${reply.status}.` } });
    if (incoming.url === "/v1/embeddings") {
      return send(200, { data: request.input?.map((text, index) => ({ index, embedding: this.embed(text) })) });
    }
    if (incoming.url !== "/v1/chat/completions") return send(404, { error: { message: "No such path." } });

    const { text = "", reasoning, cutShort, calls = [], breaks } = reply;
    const tool_calls = calls.map(({ name, input }, index) => ({
      index,
      id: `call-${this.requests.length}-${index}`,
      type: "function",
      function: { name, arguments: JSON.stringify(input) },
    }));
    const finish_reason = calls.length > 0 ? "tool_calls" : cutShort ? "length" : "stop";
    const sent = tokensIn(request.messages.map(({ content }) => content).join());
    const usage = { prompt_tokens: Math.min(sent, this.dialect.context ?? sent), completion_tokens: tokensIn(text) };
    if (!request.stream && !breaks) {
      const message = { role: "assistant", content: text, reasoning, tool_calls };
      return send(200, { choices: [{ index: 0, message, finish_reason }], usage });
    }

    const chunk = (choice: object) => `data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`;
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (reasoning) response.write(chunk({ delta: { reasoning } }));
    for (const content of text.split(/(?= )/)) response.write(chunk({ delta: { content } }));
    if (calls.length > 0) response.write(chunk({ delta: { tool_calls } }));
    if (breaks === "hang") return response.on("close", () => this.abandoned++);
    if (breaks === "drop") return response.write("\n", () => response.destroy());
    const counts = request.stream_options ? `data: ${JSON.stringify({ choices: [], usage })}\n\n` : "";
    return response.end(breaks ? "" : `${chunk({ delta: {}, finish_reason })}${counts}data: [DONE]\n\n`);
  }
}
