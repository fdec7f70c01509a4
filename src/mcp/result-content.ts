import type { CallToolResult } from "@modelcontextprotocol/server";
import { MIB } from "../base/limits.js";
import type { Result } from "../client/reply-stream.js";
import { essenceOf, parseLink } from "../files/link.js";

/** An image or a sound goes into the model's context, so a larger one is given as a link. */
const MAX_EMBEDDED_BYTES = 10 * MIB;

/** Converts a job's result to MCP content: a text, an image, a sound, or any other file as a resource. */
export async function resultContent({ content, file }: Result): Promise<CallToolResult["content"]> {
  if (!file) return [{ type: "text", text: content }];
  const mimeType = essenceOf(file.type);
  const { size } = file;
  const uri = file.toJSON();
  // An encrypted file's link would give only ciphertext to a host that does not know its format.
  if (size === undefined || size > MAX_EMBEDDED_BYTES || !(isEmbeddable(mimeType) || parseLink(uri)?.key)) {
    return [{ type: "resource_link", uri, name: "result", mimeType, size }];
  }
  const bytes = Buffer.from(await file.arrayBuffer());
  return [
    embeddedContent(mimeType, bytes) ?? {
      type: "resource",
      resource: { uri, mimeType, blob: bytes.toString("base64") },
    },
  ];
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
