import { existsSync, mkdirSync } from "node:fs";
import type { CallToolResult, ListToolsResult, Tool } from "@modelcontextprotocol/server";
import { type JobContext, type Logger, SetupError, TempFolder } from "openagents-node";
import { McpProcess, type Progress } from "./mcp-process.js";
import { defaultMemoryDir, temporaryIn, type Variables } from "./program.js";

/** Generous, since a server that is started with `npx` or `uvx` may first have to be downloaded. */
const START_TIMEOUT = 120_000;
const MAX_SAID_LENGTH = 2000;

interface StartedServer {
  server: McpProcess;
  memoryDir?: string;
  /** Its own folder in `memoryDir`. */
  path?: string;
}

/** Calls the tools of an MCP server. If the server has died, the next call starts it again. */
export class McpClient {
  /** Where the server's stderr goes, once there is a node. */
  log?: Logger;
  /** Where each process gets a folder for its temporary files. The first starts before there is a node to say. */
  memoryDir = defaultMemoryDir();
  readonly #command: readonly [string, ...string[]];
  readonly #env: Variables;
  #current?: Promise<StartedServer>;
  /** The process that was started last, even if its handshake is not over. */
  #latest?: McpProcess;
  #closed = false;
  /** The processes that have had an encrypted job. Their stderr is not logged, since it may quote that job later. */
  readonly #muted = new WeakSet<McpProcess>();
  /** The end of the server's stderr, to explain a start that failed. */
  #lastSaid = "";

  constructor(command: readonly [string, ...string[]], env: Variables) {
    this.#command = command;
    this.#env = env;
  }

  /** Starts the server and lists its tools. Throws a SetupError if it cannot. */
  async listTools(): Promise<Tool[]> {
    const signal = AbortSignal.timeout(START_TIMEOUT);
    const tools: Tool[] = [];
    try {
      const { server } = await this.#server();
      let cursor: string | undefined;
      do {
        const page = await server.request<ListToolsResult>("tools/list", { cursor }, signal);
        tools.push(...page.tools);
        cursor = page.nextCursor;
      } while (cursor);
      return tools;
    } catch (cause) {
      const advice = "Check that the command runs an MCP server on stdio.";
      throw new SetupError(
        `The tools cannot be listed. ${(cause as Error).message} ${advice}\n${this.#lastSaid}`.trim(),
        { cause },
      );
    }
  }

  /** Calls a tool for a job, whose customer gets the tool's progress as feedback. */
  async callTool(name: string, input: object, ctx: JobContext): Promise<CallToolResult> {
    const { server, path } = await untilAborted(this.#server(), ctx.signal);
    // A server whose temporary folder has been removed may fall back to the disk.
    if (path && !existsSync(path)) mkdirSync(path, { mode: 0o700 });
    const report = ({ progress, total, message }: Progress): void =>
      ctx.progress(String(message || (total ? `${progress} of ${total}` : progress)).slice(0, MAX_SAID_LENGTH));
    if (ctx.getJob().encrypted) this.#muted.add(server);
    return server.request("tools/call", { name, arguments: input }, ctx.signal, report);
  }

  close(): void {
    this.#closed = true;
    this.#latest?.close("it was closed");
  }

  async #server(): Promise<StartedServer> {
    const current = this.#current;
    const started = await current?.catch(() => undefined);
    if (started && !started.server.ended && started.memoryDir === this.memoryDir) return started;
    // Calls that find it gone at the same time share one start.
    if (!this.#current || this.#current === current) this.#current = this.#start();
    return this.#current;
  }

  async #start(): Promise<StartedServer> {
    if (this.#latest?.ended && !this.#closed) this.log?.warn("The MCP server has ended, and is started again.");
    this.#latest?.close("it needs another folder for its temporary files");
    const { memoryDir } = this;
    const folder = memoryDir ? new TempFolder(() => memoryDir) : undefined;
    const path = await folder?.path();
    // If this fails, the folder is removed when this process ends.
    const removeFolder = (): void => void folder?.remove().catch(() => {});
    if (this.#closed) {
      removeFolder();
      throw new Error("The MCP server is gone: it was closed.");
    }
    const server: McpProcess = new McpProcess(this.#command, { ...temporaryIn(path), ...this.#env }, (text) => {
      if (!this.#muted.has(server)) this.#onStderr(text);
    });
    this.#latest = server;
    server.onClose(removeFolder);
    await server.initialize(AbortSignal.timeout(START_TIMEOUT)).catch((error: unknown) => {
      server.close("it did not start");
      throw error;
    });
    return { server, memoryDir, path };
  }

  #onStderr(text: string): void {
    this.#lastSaid = (this.#lastSaid + text).slice(-MAX_SAID_LENGTH);
    this.log?.info({ output: text.trimEnd() }, "The MCP server wrote:");
  }
}

/** Waits for work that other jobs share, and so must go on if this one is aborted. */
function untilAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    work.then(resolve, reject);
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason));
  });
}
