import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { MIMEType } from "node:util";
import {
  defineRunner,
  type InputFile,
  type JobContext,
  JobError,
  type JobRunner,
  SetupError,
  type SocketSchema,
} from "openagents-node";
import { asText, MAX_FILE_BYTES, MAX_TEXT_BYTES, type ServiceOptions, TEXT_INPUT, upTo } from "./service.js";

const ATTEMPTS = 4;
const FIRST_RETRY_DELAY = 500;
const LONGEST_RETRY_DELAY = 60_000;
/** The statuses that blame the input. The others, such as 401, are for the operator to fix. */
const BAD_INPUT = [400, 413, 415, 422];
const TEXT_TYPE = /^text\/|[/+](json|xml)\b/i;
const MAX_LOGGED_BYTES = 2048;

/**
 * The argument of `httpRunner`.
 *
 * @example
 * ```ts
 * import type { HttpOptions } from "openagents-node/runners";
 *
 * const options: HttpOptions = { name: "translate", url: "http://127.0.0.1:5000/translate" };
 * ```
 */
export interface HttpOptions extends ServiceOptions {
  /** Where each job is posted. It may be a private address, and is not announced. */
  url: string;
  /** More headers for each request, such as `Authorization`. */
  headers?: Readonly<Record<string, string>>;
  /** The most that the result may have. The default is 16 MiB for a text, and 256 MiB for a file. */
  maxOutputBytes?: number;
}

/**
 * Creates a runner that posts each job's input to an HTTP API: as JSON or, if an input is a file, as a form. The
 * response's body is the result. The job's id is the `Idempotency-Key`, and a 429 or a 5xx is retried.
 *
 * @example
 * ```ts
 * import { httpRunner } from "openagents-node/runners";
 *
 * export const translate = httpRunner({ name: "translate", url: "http://127.0.0.1:5000/translate" });
 * ```
 */
export function httpRunner({ url, headers = {}, maxOutputBytes, ...options }: HttpOptions): JobRunner {
  const target = URL.parse(url);
  if (!target || !/^https?:$/.test(target.protocol) || target.username || target.password) {
    throw new SetupError(
      `Runner "${options.name}": the URL must start with http:// or https://. Put any password in a header.`,
    );
  }
  const invalid = Object.entries(headers).find(([name, value]) => !/^[\w-]+$/.test(name) || /[^\t -~]/.test(value));
  if (invalid)
    throw new SetupError(`Runner "${options.name}": the header ${invalid[0]} has a character that is not allowed.`);
  const sockets = { in: TEXT_INPUT, ...options.sockets };
  const givesFile = Object.values(sockets.out ?? {}).some(isFile);
  let agent: unknown;

  async function run(ctx: JobContext): Promise<string | Response> {
    // fetch gives up after five minutes by default, but only the job's own time-out is to count.
    agent ??= new (await import("undici")).Agent({ headersTimeout: 0, bodyTimeout: 0 });
    const request = {
      method: "POST",
      headers: new Headers(headers),
      body: await bodyOf(ctx, sockets.in),
      signal: ctx.signal,
    };
    request.headers.set("idempotency-key", ctx.getJob().id);
    if (typeof request.body === "string" && !request.headers.has("content-type"))
      request.headers.set("content-type", "application/json");
    // A redirect is not followed, since it would take the headers and the input elsewhere.
    const send = (): Promise<Response> =>
      fetch(url, { ...request, redirect: "manual", dispatcher: agent as RequestInit["dispatcher"] });
    const response = await withRetries(send, ctx.signal);
    if (!response.ok) throw await failureOf(response, ctx);

    const type = response.headers.get("content-type") ?? "text/plain";
    const body = response.body ?? Readable.from([]);
    if (givesFile || !TEXT_TYPE.test(type)) {
      return new Response(upTo(maxOutputBytes ?? MAX_FILE_BYTES, body), { headers: { "content-type": type } });
    }
    const decoder = new TextDecoder(new MIMEType(type).params.get("charset") ?? "utf-8");
    return decoder.decode(await buffer(upTo(maxOutputBytes ?? MAX_TEXT_BYTES, body)));
  }
  return defineRunner({ ...options, sockets, run });
}

function isFile(socket?: SocketSchema): boolean {
  return socket?.type === "file" || (socket?.type === "array" && isFile(socket.items as SocketSchema | undefined));
}

async function bodyOf(
  { input }: JobContext,
  sockets: Readonly<Record<string, SocketSchema>>,
): Promise<string | FormData> {
  if (!Object.values(sockets).some(isFile)) return JSON.stringify(input);
  const form = new FormData();
  for (const [name, value] of Object.entries(input)) {
    if (isFile(sockets[name])) for (const file of [value].flat() as InputFile[]) form.append(name, await file.blob());
    else form.append(name, asText(value));
  }
  return form;
}

/** Sends a request again after a network error, a 429 or a 5xx. It waits as `Retry-After` says, or else backs off. */
async function withRetries(send: () => Promise<Response>, signal: AbortSignal): Promise<Response> {
  for (let attempt = 1; attempt < ATTEMPTS; attempt++) {
    const response = await send().catch(() => undefined);
    if (response && response.status !== 429 && response.status < 500) return response;
    await response?.body?.cancel().catch(() => {});
    const after = response?.headers.get("retry-after") ?? "";
    const asked = /^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
    const delay = asked >= 0 ? asked : FIRST_RETRY_DELAY * 2 ** (attempt - 1);
    await setTimeout(Math.min(delay, LONGEST_RETRY_DELAY), undefined, { signal });
  }
  return send();
}

/** The body of an error goes to the log alone, since it may show the API's keys or internals. */
async function failureOf({ status, body }: Response, ctx: JobContext): Promise<Error> {
  for await (const chunk of body ?? []) {
    const said = Buffer.from(chunk).toString("utf8", 0, MAX_LOGGED_BYTES);
    if (!ctx.getJob().encrypted) ctx.getLogger().warn({ status, body: said }, "The API answered with an error.");
    break;
  }
  return BAD_INPUT.includes(status)
    ? new JobError(`The service refused the input, with HTTP status ${status}.`)
    : new Error(`The API answered with HTTP status ${status}.`);
}
