import type { CallToolResult } from "@modelcontextprotocol/server";
import { BINARY, essenceOf, parseLink } from "../files/link.js";
import { embeddedContent } from "../mcp/result-content.js";
import { withStructure } from "../mcp/structured-result.js";
import { rpcResult } from "./messages.js";
import type { ToolCall } from "./stored-call.js";

/** A job's result. With `file`, `text` is its link, and `bytes` is its content if that is to go in the reply. */
export interface CallResult {
  text: string;
  file?: boolean;
  bytes?: Buffer;
}

/** Returns the JSON-RPC response that carries a result. */
export function resultMessage({ id, out }: ToolCall, result: CallResult): string {
  const block = contentOf(result);
  const content = [block];
  const text = block.type === "text" ? block.text : result.text;
  return JSON.stringify(rpcResult(id, out ? withStructure(content, { sockets: { out } }, text) : { content }));
}

function contentOf({ text, file, bytes }: CallResult): CallToolResult["content"][number] {
  const link = file ? parseLink(text) : undefined;
  if (!link) return { type: "text", text };
  const mimeType = essenceOf(link.type ?? BINARY);
  if (!bytes) return { type: "resource_link", uri: text, name: link.name ?? "result", mimeType, size: link.size };
  return (
    embeddedContent(mimeType, bytes) ?? {
      type: "resource",
      resource: { uri: text, mimeType, blob: bytes.toString("base64") },
    }
  );
}
