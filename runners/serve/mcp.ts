import type { CallToolResult, Tool } from "@modelcontextprotocol/server";
import {
  defineRunner,
  type InputFile,
  type JobContext,
  JobError,
  type JobRunner,
  type RunnerHost,
  SetupError,
} from "openagents-node";
import { McpClient } from "./mcp-client.js";
import { socketsOf } from "./mcp-sockets.js";
import { checkProgram, requireMemoryDir } from "./program.js";
import type { ServiceOptions } from "./service.js";
import { splitCommand } from "./split-command.js";

/**
 * The argument of `mcpRunners`. Its other options, such as `price`, apply to each tool.
 *
 * @example
 * ```ts
 * import type { McpOptions } from "openagents-node/runners";
 *
 * const options: McpOptions = { command: "node server.js", tools: ["forecast"], price: 2000 };
 * ```
 */
export interface McpOptions extends Omit<ServiceOptions, "name" | "description" | "sockets" | "template" | "filter"> {
  /** The command that runs the server on stdio, as a list or as a line with a shell's quotes. */
  command: string | readonly string[];
  /** The names of the tools that anyone may call, or `all`. */
  tools: readonly string[] | "all";
  /**
   * Whether customers see the text of a tool's error. By default it goes to the log alone, since MCP's SDKs put there
   * whatever a tool throws, which may hold a secret.
   */
  showErrors?: boolean;
  /** Variables for the server. Of this process's, it gets only `PATH`, `HOME`, the locale and the like. */
  env?: Readonly<Record<string, string>>;
}

/**
 * Starts an MCP server, and returns a runner for each of the chosen tools. `close` ends the server, as does the end of
 * this process.
 *
 * @example
 * ```ts
 * import type { OpenAgentsNode } from "openagents-node";
 * import { mcpRunners } from "openagents-node/runners";
 *
 * declare const node: OpenAgentsNode;
 * const { runners } = await mcpRunners({ command: "node server.js", tools: "all" });
 * for (const runner of runners) node.registerRunner(runner);
 * ```
 */
export async function mcpRunners({
  command,
  tools,
  env = {},
  ...options
}: McpOptions): Promise<{ runners: JobRunner[]; close(): void }> {
  const words = splitCommand(command);
  checkProgram(words[0], env);
  const client = new McpClient(words, env);
  try {
    const runners = choose(await client.listTools(), tools).map((tool) => toolRunner(client, tool, options));
    return { runners, close: () => client.close() };
  } catch (error) {
    client.close();
    throw error;
  }
}

function choose(offered: Tool[], wanted: McpOptions["tools"]): Tool[] {
  const names = offered.map(({ name }) => name);
  const listing = `The MCP server's tools are: ${names.join(", ") || "(none)"}.`;
  const chosen = wanted === "all" ? names : wanted;
  if (!chosen?.length) {
    throw new SetupError(`Anyone will be able to call its tools, so name the ones to serve, or say all. ${listing}`);
  }
  const missing = chosen.find((name) => !names.includes(name));
  if (missing !== undefined) throw new SetupError(`There is no tool "${missing}". ${listing}`);
  return offered.filter(({ name }) => chosen.includes(name));
}

function toolRunner(
  client: McpClient,
  tool: Tool,
  { showErrors, ...options }: Omit<McpOptions, "command" | "tools" | "env">,
): JobRunner {
  const { name, description } = tool;
  const sockets = socketsOf(tool);
  async function run(ctx: JobContext): Promise<unknown> {
    const input = { ...ctx.input };
    for (const [key, value] of Object.entries(input)) {
      if (sockets.in?.[key]?.type === "file")
        input[key] = Buffer.from(await (value as InputFile).arrayBuffer()).toString("base64");
    }
    return resultOf(await client.callTool(name, input, ctx), ctx, showErrors);
  }
  function init(node: RunnerHost): void {
    client.log = node.getLogger();
    client.memoryDir = requireMemoryDir(node, name);
  }
  return Object.assign(
    defineRunner({ ...options, name, description, meta: { tags: ["tool"], ...options.meta }, sockets, run }),
    { init },
  );
}

/** A job has one result: the tool's file, its structured content or its text. Several files stay as JSON blocks. */
function resultOf(
  { content = [], structuredContent, isError }: CallToolResult,
  ctx: JobContext,
  showErrors = false,
): unknown {
  const parts = content.map(partOf);
  const text = parts.filter((part) => typeof part === "string").join("\n");
  if (isError) throw new (showErrors ? JobError : Error)(text || "The tool failed.");
  const files = parts.filter((part) => typeof part !== "string");
  if (files.length === 0) return structuredContent ?? text;
  if (files.length > 1) return content;
  if (text) ctx.partial(text);
  return files[0];
}

function partOf(block: CallToolResult["content"][number]): string | Blob {
  const decoded = (base64: string, type?: string): Blob => new Blob([Buffer.from(base64, "base64")], { type });
  switch (block.type) {
    case "text":
      return block.text;
    case "image":
    case "audio":
      return decoded(block.data, block.mimeType);
    case "resource":
      return "text" in block.resource ? block.resource.text : decoded(block.resource.blob, block.resource.mimeType);
    default:
      return JSON.stringify(block);
  }
}
