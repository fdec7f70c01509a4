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
  const isEmbedded = isEmbeddable(mimeType) && file.size !== undefined && file.size <= MAX_EMBEDDED_BYTES;
  const embedded = isEmbedded && embeddedContent(mimeType, Buffer.from(await file.arrayBuffer()));
  return [embedded || { type: "resource_link", uri: file.toJSON(), name: "result", mimeType, size: file.size }];
}

/** Whether MCP has a block for a file of this type: it is a text, an image or a sound. */
export function isEmbeddable(mimeType: string): boolean {
  return /^(text|image|audio)\//.test(mimeType) || mimeType === "application/json";
}

/** Returns the block for a file, if it is embeddable. */
export function embeddedContent(mimeType: string, bytes: Buffer): CallToolResult["content"][number] | undefined {
  const [type] = mimeType.split("/");
  if (type === "image" || type === "audio") return { type, mimeType, data: bytes.toString("base64") };
  return isEmbeddable(mimeType) ? { type: "text", text: bytes.toString() } : undefined;
}

export function errorResult(text: string): CallToolResult {
  return { content: [{ type: "text", text }], isError: true };
}
