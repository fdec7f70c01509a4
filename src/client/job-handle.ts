import { SetupError } from "../base/errors.js";
import { fieldsOf } from "../base/json.js";
import { isHex32, type NostrEvent, toEvent } from "../nostr/event.js";
import { isMsats } from "../wallet/untrusted.js";

/**
 * What `Client.resume` needs to come back to a job, in this process or another. It is plain JSON.
 *
 * @example
 * ```ts
 * import { type Client, type Job, type JobHandle } from "openagents-node/client";
 *
 * declare const client: Client;
 * declare const job: Job;
 * const saved = JSON.stringify(job.handle);
 *
 * const handle: JobHandle = JSON.parse(saved);
 * console.log((await (await client.resume(handle)).result()).content);
 * ```
 */
export interface JobHandle {
  /** The signed request. */
  request: NostrEvent;
  /** The provider's public key, in hex. */
  provider: string;
  /**
   * The key that signed the request, in hex, if the client generated it. It decrypts all of that client's jobs, so keep
   * the handle private. A key that you gave the client is never copied here: resume with the same signer.
   */
  secretKey?: string;
  /** The announced price in millisats, if the client made no bid. It caps what the resumed job pays, as a bid would. */
  price?: number;
}

/** Checks a handle that was read from storage. Throws a SetupError if it is not one. */
export function toJobHandle(value: unknown): JobHandle {
  const { provider, secretKey, price, ...fields } = fieldsOf(value);
  const request = toEvent(fields.request);
  if (
    request &&
    isHex32(provider) &&
    (secretKey === undefined || isHex32(secretKey)) &&
    (price === undefined || isMsats(price))
  ) {
    return { request, provider, secretKey, price };
  }
  throw new SetupError("This is not a job's handle. Save `job.handle` as JSON, and parse it before you resume it.");
}
