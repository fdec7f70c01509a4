import { hash } from "node:crypto";
import type { Fields } from "../base/json.js";
import { notification, type RpcId } from "./messages.js";

// CEP-22 sends a message that is too large for one event as notifications of progress: `start`, chunks and `end`.

export const TRANSFER = "oversized-transfer";
const CHUNK_LENGTH = 32_000;
const MIN_CHUNK_LENGTH = 256;

export function transferFrame(progressToken: RpcId, progress: number, frameType: string, fields: Fields = {}): Fields {
  return notification("progress", { progressToken, progress, cvm: { type: TRANSFER, frameType, ...fields } });
}

export function transferDigest(message: string): string {
  return `sha256:${hash("sha256", message)}`;
}

/** Splits a message into frames that each pass `fits`. `first` is the progress of the first. */
export function toFrames(message: string, token: RpcId, first: number, fits: (frame: string) => boolean): string[] {
  const frame = (index: number, type: string, fields?: Fields): string =>
    JSON.stringify(transferFrame(token, first + index, type, fields));
  const chunks: string[] = [];
  for (let at = 0, length = CHUNK_LENGTH; at < message.length; ) {
    // A chunk must not end in half a character.
    const data = message.slice(at, at + length).replace(/[\ud800-\udbff]$/u, "");
    const chunk = frame(chunks.length + 1, "chunk", { data });
    if (length > MIN_CHUNK_LENGTH && !fits(chunk)) {
      length = Math.floor(length * 0.75);
      continue;
    }
    chunks.push(chunk);
    at += data.length;
  }
  const sizes = { totalBytes: Buffer.byteLength(message), totalChunks: chunks.length };
  const start = frame(0, "start", { completionMode: "render", digest: transferDigest(message), ...sizes });
  return [start, ...chunks, frame(chunks.length + 1, "end")];
}
