import { type Clock, toSeconds } from "../../base/clock.js";
import { JobError } from "../../base/errors.js";
import type { Limits } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { bytesOf, sliced, streamOf } from "../../files/bytes.js";
import { encryptedSize } from "../../files/cipher.js";
import { BINARY, hashInPath, mediaType } from "../../files/link.js";
import type { NostrEvent } from "../../nostr/event.js";
import { CHUNK_BYTES } from "../../rpc/chunks.js";
import { RpcError, type RpcErrorCode } from "../../rpc/rpc-error.js";
import { type Access, SUBMIT_REQUEST } from "../allow-list/access.js";
import type { FileStore } from "./file-store.js";
import { fileUrl } from "./pool-files.js";
import { authorizeUpload } from "./upload-auth.js";

/** Any page may fetch a file, but no file may act as a page: strangers choose what is in it. */
const HEADERS = {
  "access-control-allow-origin": "*",
  "access-control-allow-headers": "Authorization, *",
  "access-control-allow-methods": "GET, HEAD, PUT",
  "access-control-expose-headers": "*",
  "access-control-max-age": "86400",
  "content-security-policy": "sandbox; default-src 'none'; media-src 'self'",
  "x-content-type-options": "nosniff",
};
/** The types that a browser may show. It saves all others, HTML and SVG among them. */
const SHOWN = /^(image\/(png|jpeg|gif|webp|avif)|(audio|video)\/[\w.-]+|text\/plain)(;|$)/;
const STATUSES: Partial<Record<RpcErrorCode, number>> = {
  UNAUTHENTICATED: 401,
  RESOURCE_EXHAUSTED: 429,
};

export interface BlossomRoutesDeps {
  files: FileStore;
  /** The server's public URL. */
  url: string;
  access: Access;
  limits: Limits;
  verify(event: NostrEvent): boolean;
  clock: Clock;
  log: Logger;
}

export type HttpHandler = (request: Request) => Promise<Response>;

/** The pool's Blossom server (BUD-01, 02, 06 and 11). It serves results, and takes uploads, which it never serves. */
export function blossomRoutes(deps: BlossomRoutesDeps): HttpHandler {
  async function route(request: Request): Promise<Response> {
    const { method } = request;
    const { pathname } = new URL(request.url);
    const sha256 = hashInPath(pathname);
    if (method === "OPTIONS") return new Response(null, { status: 204, headers: HEADERS });
    if (pathname === "/upload" && (method === "PUT" || method === "HEAD")) return receive(request, deps);
    if (sha256 && (method === "GET" || method === "HEAD")) return serve(request, sha256, deps.files);
    return refusal(404, "This server has GET /<sha256> and PUT /upload.");
  }
  return (request) =>
    route(request).catch((error: unknown) => {
      if (error instanceof JobError) return refusal(409, error.message);
      if (error instanceof RpcError) return refusal(STATUSES[error.code] ?? 400, error.message);
      if (!request.signal.aborted) deps.log.error({ err: error }, "A file could not be served or stored.");
      return refusal(503, "The server failed. Try again later.");
    });
}

/** Takes an upload or, for HEAD, says whether it would be taken. All refusals but a wrong hash precede the body. */
async function receive(request: Request, deps: BlossomRoutesDeps): Promise<Response> {
  const { files, url, access, limits, verify, clock } = deps;
  const { headers, signal } = request;
  const prefix = request.method === "HEAD" ? "x-" : "";
  const length = headers.get(`${prefix}content-length`) ?? "";
  if (!/^\d+$/.test(length)) return refusal(411, `Send the file's size as ${prefix}content-length.`);
  const size = Number(length);
  if (size > encryptedSize(limits.fileBytes)) return refusal(413, `A file may have ${limits.fileBytes} bytes.`);
  const { customer, sha256 } = authorizeUpload(headers, { host: new URL(url).hostname, now: clock.now(), verify });
  if (!(await access.allows(customer, SUBMIT_REQUEST))) return refusal(403, "This key is not a customer here.");
  if (request.method === "HEAD") {
    await files.checkRoom(customer, size);
    return new Response(null, { headers: HEADERS });
  }
  const type = mediaType(headers.get("content-type")) ?? BINARY;
  await files.putUpload(customer, { sha256, size, type, bytes: bytesOf(request.body), signal });
  const descriptor = { url: fileUrl(url, sha256, type), sha256, size, type, uploaded: toSeconds(clock.now()) };
  return Response.json(descriptor, { status: 201, headers: HEADERS });
}

async function serve(request: Request, sha256: string, files: FileStore): Promise<Response> {
  const file = await files.findResult(sha256);
  if (!file) return refusal(404, "There is no such result. Uploads are read only by jobs.");
  const { size, label: type } = file;
  const range = rangeOf(request.headers.get("range"), size);
  const [start, end] = range ?? [0, size];
  if (range && start >= end) return refusal(416, `The file has ${size} bytes.`, { "content-range": `bytes */${size}` });
  const headers = {
    ...HEADERS,
    "content-type": type,
    "content-length": String(end - start),
    "content-disposition": SHOWN.test(type) ? "inline" : "attachment",
    "accept-ranges": "bytes",
    sunset: new Date(file.expiresAt).toUTCString(),
    ...(range && { "content-range": `bytes ${start}-${end - 1}/${size}` }),
  };
  const first = Math.floor(start / CHUNK_BYTES);
  const bytes = sliced(file.chunksFrom(first), start - first * CHUNK_BYTES, end - first * CHUNK_BYTES);
  return new Response(request.method === "HEAD" ? null : streamOf(bytes), { status: range ? 206 : 200, headers });
}

/** Parses a single range into a start and an exclusive end. Any other header is ignored, as HTTP allows. */
function rangeOf(header: string | null, size: number): [number, number] | undefined {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/.exec(header ?? "") ?? [];
  if (first) return [Number(first), last ? Math.min(Number(last) + 1, size) : size];
  return last ? [Math.max(0, size - Number(last)), size] : undefined;
}

function refusal(status: number, reason: string, headers = {}): Response {
  return new Response(reason, { status, headers: { ...HEADERS, ...headers, "x-reason": reason } });
}
