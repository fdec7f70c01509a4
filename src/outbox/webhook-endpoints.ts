import { hash } from "node:crypto";
import { unescape as percentDecode } from "node:querystring";
import { type Clock, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import type { Logger } from "../base/logger.js";
import { withTimeout } from "../base/timeout.js";
import { ACCEPTED, type PublishResult } from "../relay-client/reasons.js";

/** What the destination of every webhook starts with. */
export const WEBHOOK_PREFIX = "webhook ";
const TIMEOUT = 10 * SECOND;
/**
 * The statuses that reject the message itself. Any other failure is the endpoint's and may be fixed, so it is retried.
 */
const REFUSALS = [400, 413, 422];

interface Endpoint {
  url: URL;
  headers: Record<string, string>;
  failing: boolean;
}

export function isWebhook(destination: string): boolean {
  return destination.startsWith(WEBHOOK_PREFIX);
}

/**
 * Posts to the operator's webhooks. A URL may contain a secret, so the store and the log name each by its host and a
 * hash.
 */
export class WebhookEndpoints {
  readonly destinations: readonly string[];
  readonly #all: Map<string, Endpoint>;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #posts = new Set<AbortController>();
  #closed = false;

  constructor(urls: readonly string[], clock: Clock, log: Logger) {
    this.#all = new Map(
      urls.map((url) => [`${WEBHOOK_PREFIX}${new URL(url).host} ${hash("sha256", url).slice(0, 8)}`, toEndpoint(url)]),
    );
    this.destinations = [...this.#all.keys()];
    this.#clock = clock;
    this.#log = log;
  }

  /** Makes one attempt. It always resolves, even on a failure or a time-out. */
  async deliver(destination: string, message: unknown): Promise<PublishResult> {
    const endpoint = this.#all.get(destination);
    // Another process of the pool may be configured with this webhook, or this one may be after a restart.
    if (!endpoint) return { status: "retry", reason: "it is not among this process's webhooks" };
    const result = await this.#post(endpoint, JSON.stringify(message));
    if (result.status === "retry" && !endpoint.failing && !this.#closed) {
      this.#log.warn(`The ${destination} is failing: ${result.reason}. Its messages are kept and sent again.`);
    }
    if (result.status !== "retry" && endpoint.failing) this.#log.info(`The ${destination} is back.`);
    endpoint.failing = result.status === "retry";
    return result;
  }

  close(): void {
    this.#closed = true;
    for (const post of this.#posts) post.abort();
  }

  async #post({ url, headers }: Endpoint, body: string): Promise<PublishResult> {
    // Each POST has its own controller: on Node 20, `AbortSignal.any` leaks memory when given a long-lived signal.
    const post = new AbortController();
    const send = async (timeout: AbortSignal): Promise<PublishResult> => {
      const signal = AbortSignal.any([timeout, post.signal]);
      // Following a redirect could turn the POST into a GET, whose success would lose the message.
      const response = await fetch(url, { method: "POST", headers, body, redirect: "manual", signal });
      await response.body?.cancel();
      if (response.ok) return ACCEPTED;
      return { status: REFUSALS.includes(response.status) ? "refused" : "retry", reason: `HTTP ${response.status}` };
    };
    this.#posts.add(post);
    try {
      return await withTimeout(this.#clock, TIMEOUT, send, `no answer within ${TIMEOUT / SECOND} s`);
    } catch (error) {
      return { status: "retry", reason: messageOf((error instanceof Error && error.cause) || error) };
    } finally {
      this.#posts.delete(post);
    }
  }
}

/** `fetch` refuses a URL with a user name or password, so they are moved to an Authorization header. */
function toEndpoint(text: string): Endpoint {
  const url = new URL(text);
  const headers: Endpoint["headers"] = { "content-type": "application/json" };
  if (url.username || url.password) {
    headers.authorization = `Basic ${Buffer.from(percentDecode(`${url.username}:${url.password}`)).toString("base64")}`;
    url.username = url.password = "";
  }
  return { url, headers, failing: false };
}
