import { base64urlnopad } from "@scure/base";
import { type Cancel, type Clock, HOUR, SECOND, toSeconds } from "../base/clock.js";
import { JobError, messageOf } from "../base/errors.js";
import { parseFields } from "../base/json.js";
import type { EventTemplate, NostrEvent } from "../nostr/event.js";
import { type Bytes, bytesOf, counted, type Digest, limited, streamOf, textOf } from "./bytes.js";
import { mediaType, parseLink } from "./link.js";

/** The kind of the event that authorises an upload (BUD-11). */
export const BLOSSOM_AUTH = 24_242;
/** How often to try a paid file's download. With the back-off that takes about half a minute, in which a server can restart. */
export const DOWNLOAD_ATTEMPTS = 10;
const MAX_DESCRIPTOR_BYTES = 16_384;
const MAX_REASON_LENGTH = 200;
/** Servers refuse an authorisation that is dated in their future, and our clock may be a little fast. */
const BACKDATING = 60 * SECOND;

/** How to reach a file server. */
export interface Transfer {
  fetch: typeof fetch;
  clock: Clock;
  /** How long to wait for the server's next bytes, in milliseconds. */
  stallTimeout: number;
  signal?: AbortSignal;
}

export interface Upload extends Digest {
  type: string;
  /** The content. Browsers cannot stream a request, so they give a Blob. */
  body: Bytes | Blob;
  sign(event: EventTemplate): NostrEvent | Promise<NostrEvent>;
}

/** A download that has begun. `type` and `size` are the server's word. */
export interface FileDownload {
  type?: string;
  size?: number;
  bytes: Bytes;
}

/** Uploads a file to a Blossom server (BUD-02), and returns its URL. Throws a JobError that names the server. */
export async function upload(server: string, file: Upload, transfer: Transfer): Promise<string> {
  const { sha256, size, type, body } = file;
  const target = new URL("/upload", server);
  const token = await file.sign(authorization(target.hostname, sha256, transfer.clock.now()));
  const headers = {
    authorization: `Nostr ${base64urlnopad.encode(new TextEncoder().encode(JSON.stringify(token)))}`,
    "content-type": type,
    "content-length": String(size),
    "x-sha-256": sha256,
  };
  const exchange = new Exchange(target, transfer);
  try {
    // A Blob's progress cannot be seen, so only a stream can be found to have stalled.
    if (!(body instanceof Blob)) exchange.wait();
    const content = body instanceof Blob ? body : streamOf(counted(body, () => exchange.wait()));
    // Unless redirects are refused and there is no window, fetch keeps a copy of the whole body to send again.
    const once = { duplex: "half", redirect: "error", window: null } as const;
    const response = await exchange.send({ method: "PUT", headers, body: content, ...once });
    const descriptor = parseFields(await textOf(limited(exchange.read(response), MAX_DESCRIPTOR_BYTES, "Its answer")));
    if (descriptor.sha256 !== sha256) throw new Error("it stored other bytes than it was sent");
    return parseLink(String(descriptor.url))?.url ?? new URL(`/${sha256}`, server).href;
  } catch (error) {
    throw exchange.failure("did not take the file", error);
  } finally {
    exchange.close();
  }
}

/** Starts to download a URL. It, or the reading of its bytes, throws a JobError that names the server. */
export async function download(url: string, transfer: Transfer): Promise<FileDownload> {
  const exchange = new Exchange(new URL(url), transfer);
  const fail = (error: unknown): never => {
    exchange.close();
    throw exchange.failure("did not give the file", error);
  };
  exchange.wait();
  const response = await exchange.send({}).catch(fail);
  async function* bytes(): Bytes {
    try {
      yield* exchange.read(response);
    } catch (error) {
      fail(error);
    }
  }
  const { headers } = response;
  const length = headers.has("content-encoding") ? null : headers.get("content-length");
  return { type: mediaType(headers.get("content-type")), size: length ? Number(length) : undefined, bytes: bytes() };
}

/** Tries each server in turn, and returns the first success. Throws a JobError with the reason of each failure. */
export async function onFirstServer<Server, Result>(
  servers: readonly Server[],
  attempt: (server: Server) => Promise<Result>,
): Promise<Result> {
  const reasons: string[] = [];
  for (const server of servers) {
    try {
      return await attempt(server);
    } catch (error) {
      if (!(error instanceof JobError)) throw error;
      reasons.push(error.message);
    }
  }
  throw new JobError(`The file could not be stored. ${reasons.join(" ")}`);
}

function authorization(host: string, sha256: string, now: number): EventTemplate {
  const tags = [
    ["t", "upload"],
    ["x", sha256],
    ["server", host],
    ["expiration", String(toSeconds(now + HOUR))],
  ];
  return { kind: BLOSSOM_AUTH, created_at: toSeconds(now - BACKDATING), tags, content: "Upload a job's file" };
}

/** One HTTP request, which is aborted if the server keeps it waiting. */
class Exchange {
  readonly #url: URL;
  readonly #transfer: Transfer;
  readonly #abort = new AbortController();
  #stopWaiting?: Cancel;

  constructor(url: URL, transfer: Transfer) {
    this.#url = url;
    this.#transfer = transfer;
  }

  /** Starts the time-out afresh. */
  wait(): void {
    const { clock, stallTimeout } = this.#transfer;
    this.#stopWaiting?.();
    this.#stopWaiting = clock.after(stallTimeout, () =>
      this.#abort.abort(new Error(`it was silent for ${stallTimeout / SECOND} s`)),
    );
  }

  async send(init: RequestInit): Promise<Response> {
    // Called as a plain function, since a browser's fetch refuses any other `this`.
    const { fetch, signal } = this.#transfer;
    const signals = signal ? [signal, this.#abort.signal] : [this.#abort.signal];
    const response = await fetch(this.#url, { ...init, signal: AbortSignal.any(signals) });
    this.#stopWaiting?.();
    if (response.ok) return response;
    const reason = response.headers.get("x-reason")?.slice(0, MAX_REASON_LENGTH).replace(/\.$/, "");
    throw new Error(`it answered ${response.status}${reason ? ` (${reason})` : ""}`);
  }

  /** Yields the response's body. The time that the consumer takes does not count against the server. */
  async *read(response: Response): Bytes {
    try {
      this.wait();
      for await (const piece of bytesOf(response.body)) {
        this.#stopWaiting?.();
        yield piece;
        this.wait();
      }
    } finally {
      this.#stopWaiting?.();
    }
  }

  close(): void {
    this.#stopWaiting?.();
    this.#abort.abort();
  }

  /** Returns the error to throw. It names only the host, since the rest of a URL may be a secret. */
  failure(what: string, error: unknown): unknown {
    const { signal } = this.#transfer;
    if (signal?.aborted) return signal.reason;
    const reason = error instanceof TypeError && error.cause ? error.cause : error;
    return new JobError(`${this.#url.host || "The URL"} ${what}: ${messageOf(reason).replace(/\.$/, "")}.`);
  }
}
