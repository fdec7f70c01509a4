import type { CallToolResult } from "@modelcontextprotocol/server";
import { MIB } from "../base/limits.js";
import type { Result } from "../client/reply-stream.js";
import { essenceOf } from "../files/link.js";

/** An image or a sound goes into the model's context, so a larger one is given as a link. */
const MAX_EMBEDDED_BYTES = 10 * MIB;

/** Converts a job's result to MCP content: a text, an image, a sound, or a link to any other file. */
export async function resultContent({ content, file }: Result): Promise<CallToolResult["content"]> {
  if (!file) return [{ type: "text", text: content }];
  const mimeType = essenceOf(file.type);
  const [type] = mimeType.split("/");
  if (file.size !== undefined && file.size <= MAX_EMBEDDED_BYTES) {
    if (type === "text" || mimeType === "application/json") return [{ type: "text", text: await file.text() }];
    if (type === "image" || type === "audio") {
      return [{ type, mimeType, data: Buffer.from(await file.arrayBuffer()).toString("base64") }];
    }
  }
  return [{ type: "resource_link", uri: file.toJSON(), name: "result", mimeType, size: file.size }];
}
