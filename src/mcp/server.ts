import { ProtocolError, ProtocolErrorCode, Server } from "@modelcontextprotocol/server";
import { CallError } from "../client/call-error.js";
import type { Client } from "../client/client.js";
import type { Job } from "../client/job.js";
import type { CallOptions } from "../client/options.js";
import { errorResult, resultContent } from "./result-content.js";
import { withStructure } from "./structured-result.js";
import { type OfferedTool, toMcpTools } from "./tools.js";

/** The longest message in a notification of progress. An assistant shows it as one line of status. */
const MAX_PROGRESS = 4000;

export interface McpServerOptions {
  client: Client;
  providers: readonly string[];
  /** The options of every call. A budget that is a number applies to each call; a `Budget` caps them all together. */
  callOptions: Omit<CallOptions, "signal">;
  version: string;
  warn(text: string): void;
}

/** Returns an MCP server whose tools are the providers' actions that are tagged `tool`. */
export function mcpServer({ client, providers, callOptions, version, warn }: McpServerOptions): Server {
  // This uses the low-level Server, since McpServer needs tools registered in advance and ours change with each listing.
  const server = new Server({ name: "openagents", version }, { capabilities: { tools: {} } });
  /** The last listing. Calls use it, so that a name means the action that the assistant was shown. */
  let listed: Map<string, OfferedTool> | undefined;
  const list = async (signal: AbortSignal): Promise<Map<string, OfferedTool>> => {
    listed = toMcpTools(await client.actions({ providers, signal }), warn);
    if (listed.size === 0) warn('The providers announce no action that is tagged "tool".');
    return listed;
  };

  server.setRequestHandler("tools/list", async (_, { mcpReq: { signal } }) => ({
    tools: [...(await list(signal)).values()].map(({ tool }) => tool),
  }));

  server.setRequestHandler("tools/call", async ({ params }, { mcpReq: { signal, notify, _meta } }) => {
    const offered = (listed ?? (await list(signal))).get(params.name);
    if (!offered)
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool "${params.name}". List them again.`);
    const progressToken = _meta?.progressToken;
    let job: Job | undefined;
    try {
      job = await client.call(offered.action, params.arguments ?? {}, { ...callOptions, signal });
      if (!job.encrypted && callOptions.encrypt !== false)
        warn(
          `This call of ${params.name} is public: anyone can read it and its result. To insist on encryption, add --encrypt.`,
        );
      let progress = 0;
      for await (const { status, text } of job.feedback()) {
        if (progressToken === undefined || status === "success" || status === "error") continue;
        const update = {
          progressToken,
          progress: ++progress,
          message: (text || status).slice(0, MAX_PROGRESS).toWellFormed(),
        };
        await notify({ method: "notifications/progress", params: update });
      }
      const result = await job.result();
      if (result.unpaid) warn(result.unpaid);
      const content = await resultContent(result);
      return offered.tool.outputSchema
        ? withStructure(content, offered.action, result.content)
        : { content, isError: false };
    } catch (error) {
      if (!(error instanceof CallError)) throw error;
      const refund = await job?.refund();
      return errorResult(refund ? `${error.message} ${refund.message}` : error.message);
    } finally {
      if (job?.paid) warn(`Paid ${job.paid} msats for ${params.name}.`);
    }
  });
  return server;
}
