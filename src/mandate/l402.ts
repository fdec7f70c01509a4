import { readBodyUpTo } from "../base/body.js";
import { type Clock, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { withTimeout } from "../base/timeout.js";
import { MandateError } from "./errors.js";

const TIMEOUT = 30 * SECOND;
const MAX_BYTES = 64 * 1024;

export interface EndpointDeps {
  fetch: typeof fetch;
  clock: Clock;
}

/**
 * GETs a seller's URL and passes the response to `read`, all within one time-out. A redirect is refused, because it
 * would lead to a payee that nobody voted for.
 */
export function fetchEndpoint<Value>(
  { fetch, clock }: EndpointDeps,
  url: string,
  read: (response: Response) => Value | Promise<Value>,
  headers?: Record<string, string>,
): Promise<Value> {
  const get = async (signal: AbortSignal): Promise<Value> => {
    const response = await fetch(url, { headers, redirect: "error", signal }).catch((error: Error) => {
      throw new MandateError(`${url} cannot be fetched: ${messageOf(error.cause ?? error)}.`);
    });
    try {
      return await read(response);
    } finally {
      if (!response.bodyUsed) await response.body?.cancel();
    }
  };
  return withTimeout(clock, TIMEOUT, get, `no full answer within ${TIMEOUT / SECOND} s`);
}

/** The L402 challenge of a response. Older servers call the token a macaroon. */
export function challengeOf({ status, headers }: Response): { token: string; bolt11: string } | undefined {
  const parameters = /(?:^|,)\s*L402 (.*)/i.exec(headers.get("www-authenticate") ?? "")?.[1] ?? "";
  const token = /\b(?:token|macaroon)="([\w+/=,-]+)"/i.exec(parameters)?.[1];
  const bolt11 = /\binvoice="([^"]+)"/i.exec(parameters)?.[1];
  return status === 402 && token && bolt11 ? { token, bolt11 } : undefined;
}

export async function readEndpointBody(response: Response): Promise<string> {
  const body = await readBodyUpTo(response, MAX_BYTES);
  if (!body) throw new MandateError(`${response.url} sent more than the limit of ${MAX_BYTES} bytes.`);
  if (!response.ok) throw new MandateError(`${response.url} answered with status ${response.status}.`);
  return new TextDecoder().decode(body);
}
