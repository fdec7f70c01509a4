import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { killProgram, startProgram, type Variables } from "./program.js";

const PROTOCOL_VERSION = "2025-06-18";
const MAX_MESSAGE_LENGTH = 64 * 2 ** 20;
const METHOD_NOT_FOUND = { code: -32_601, message: "This client serves no such method." };

export interface Progress {
  progress: number;
  total?: number;
  message?: string;
}

interface Message {
  id?: number;
  method?: string;
  params?: Progress & { progressToken?: number };
  result?: unknown;
  error?: { message?: string };
}

interface PendingRequest {
  resolve(result: unknown): void;
  reject(error: unknown): void;
  onProgress?(progress: Progress): void;
}

/** One process of an MCP server, and the JSON-RPC session on its stdin and stdout: one message a line. */
export class McpProcess {
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #pending = new Map<number | undefined, PendingRequest>();
  #lastId = 0;
  #partialLine = "";
  #failure?: Error;

  constructor([program, ...args]: readonly [string, ...string[]], env: Variables, onStderr: (text: string) => void) {
    this.#child = startProgram(program, args, env);
    this.#child.stdout.setEncoding("utf8").on("data", (text: string) => this.#read(text));
    this.#child.stderr.setEncoding("utf8").on("data", onStderr);
    this.#child.on("error", (error) => this.close(error.message));
    this.#child.on("close", (code, signal) => this.close(`it ended with ${signal ?? `code ${code}`}`));
  }

  /** Calls a function once the process has ended, or could not be started. */
  onClose(listener: () => void): void {
    this.#child.on("close", listener);
  }

  get ended(): boolean {
    return this.#failure !== undefined || this.#child.exitCode !== null || this.#child.signalCode !== null;
  }

  /** Makes the handshake that must come before any other request. */
  async initialize(signal: AbortSignal): Promise<void> {
    const clientInfo = { name: "openagents-node", version: "1" };
    await this.request("initialize", { protocolVersion: PROTOCOL_VERSION, capabilities: {}, clientInfo }, signal);
    this.#send({ method: "notifications/initialized" });
  }

  /** Sends a request, and returns its result. If the signal aborts, the server is told to stop working on it. */
  async request<Result>(
    method: string,
    params: object,
    signal: AbortSignal,
    onProgress?: PendingRequest["onProgress"],
  ): Promise<Result> {
    signal.throwIfAborted();
    if (this.#failure) throw this.#failure;
    const id = ++this.#lastId;
    const cancel = (): void => {
      this.#send({ method: "notifications/cancelled", params: { requestId: id } });
      this.#pending.get(id)?.reject(signal.reason);
    };
    signal.addEventListener("abort", cancel);
    try {
      return (await new Promise((resolve, reject) => {
        this.#pending.set(id, { resolve, reject, onProgress });
        this.#send({ id, method, params: onProgress ? { ...params, _meta: { progressToken: id } } : params });
      })) as Result;
    } finally {
      this.#pending.delete(id);
      signal.removeEventListener("abort", cancel);
    }
  }

  /** Kills the server, and fails the requests that it has not answered. */
  close(reason: string): void {
    this.#failure ??= new Error(`The MCP server is gone: ${reason}.`);
    killProgram(this.#child);
    for (const { reject } of this.#pending.values()) reject(this.#failure);
  }

  #send(message: object): void {
    this.#child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  #read(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.#partialLine + lines[0];
    this.#partialLine = lines.pop() ?? "";
    for (const line of lines) this.#receive(parseMessage(line));
    if (this.#partialLine.length <= MAX_MESSAGE_LENGTH) return;
    this.#partialLine = "";
    this.close(`it sent a message of over ${MAX_MESSAGE_LENGTH} characters`);
  }

  #receive({ id, method, params, result, error }: Message): void {
    if (method === "notifications/progress") this.#pending.get(params?.progressToken)?.onProgress?.(params as Progress);
    else if (method && id !== undefined)
      this.#send(method === "ping" ? { id, result: {} } : { id, error: METHOD_NOT_FOUND });
    else if (error) this.#pending.get(id)?.reject(new Error(`The MCP server answered with an error: ${error.message}`));
    else this.#pending.get(id)?.resolve(result);
  }
}

/** A line that is no message is ignored, since many servers print a banner by mistake. */
function parseMessage(line: string): Message {
  try {
    return JSON.parse(line) ?? {};
  } catch {
    return {};
  }
}
