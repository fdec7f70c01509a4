import { hash } from "node:crypto";
import { unescape as percentDecode } from "node:querystring";
import { type Clock, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import type { Logger } from "../base/logger.js";
import { ACCEPTED, type PublishResult } from "../relay-client/reasons.js";

const PREFIX = "webhook ";
const TIMEOUT = 10 * SECOND;
/** The statuses that blame the message. Any other failure is the endpoint's, and may be mended. */
const REFUSALS = [400, 413, 422];

interface Endpoint {
  url: URL;
  headers: Record<string, string>;
  failing: boolean;
}

export function isWebhook(destination: string): boolean {
  return destination.startsWith(PREFIX);
}

/** The operator's webhooks. A URL may hold a secret, so the store and the log know each by its host and a hash. */
export class WebhookEndpoints {
  readonly destinations: readonly string[];
  readonly #all: Map<string, Endpoint>;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #posts = new Set<AbortController>();
  #closed = false;

  constructor(urls: readonly string[], clock: Clock, log: Logger) {
    this.#all = new Map(
      urls.map((url) => [`${PREFIX}${new URL(url).host} ${hash("sha256", url).slice(0, 8)}`, toEndpoint(url)]),
    );
    this.destinations = [...this.#all.keys()];
    this.#clock = clock;
    this.#log = log;
  }

  /** One attempt, which always settles and never rejects. */
  async deliver(destination: string, message: unknown): Promise<PublishResult> {
    const endpoint = this.#all.get(destination);
    // Another process of the pool may have it, or the next start.
    if (!endpoint) return { status: "retry", reason: "it is not among this process's webhooks" };
    const receipt = await this.#post(endpoint, JSON.stringify(message));
    if (receipt.status === "retry" && !endpoint.failing && !this.#closed) {
      this.#log.warn(`The ${destination} is failing: ${receipt.reason}. Its messages are kept and sent again.`);
    }
    if (receipt.status !== "retry" && endpoint.failing) this.#log.info(`The ${destination} is back.`);
    endpoint.failing = receipt.status === "retry";
    return receipt;
  }

  close(): void {
    this.#closed = true;
    for (const post of this.#posts) post.abort();
  }

  async #post({ url, headers }: Endpoint, body: string): Promise<PublishResult> {
    const post = new AbortController();
    const cancel = this.#clock.after(TIMEOUT, () => post.abort(new Error(`no answer within ${TIMEOUT / SECOND} s`)));
    this.#posts.add(post);
    try {
      // A redirect that was followed would turn the POST into a GET, whose success would lose the message.
      const response = await fetch(url, { method: "POST", headers, body, redirect: "manual", signal: post.signal });
      await response.body?.cancel();
      if (response.ok) return ACCEPTED;
      return { status: REFUSALS.includes(response.status) ? "refused" : "retry", reason: `HTTP ${response.status}` };
    } catch (error) {
      return { status: "retry", reason: messageOf((error instanceof Error && error.cause) || error) };
    } finally {
      cancel();
      this.#posts.delete(post);
    }
  }
}

/** `fetch` takes no password in a URL. */
function toEndpoint(text: string): Endpoint {
  const url = new URL(text);
  const headers: Endpoint["headers"] = { "content-type": "application/json" };
  if (url.username || url.password) {
    headers.authorization = `Basic ${Buffer.from(percentDecode(`${url.username}:${url.password}`)).toString("base64")}`;
    url.username = url.password = "";
  }
  return { url, headers, failing: false };
}
