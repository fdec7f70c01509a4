import { bytesToHex } from "nostr-tools/utils";
import { type Clock, SECOND } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { LIMITS, TIMING } from "../base/limits.js";
import type { Logger } from "../base/logger.js";
import type { Decrypt } from "../nip90/reply.js";
import type { RequestEventOptions } from "../nip90/request-event.js";
import { type EncryptionScheme, schemeOf } from "../nostr/scheme.js";
import type { Dial } from "../relay-client/socket.js";
import { relaysTag, relayUrl } from "../relay-client/url.js";
import type { Attempts } from "../wallet/attempts.js";
import { Budget } from "../wallet/budget.js";
import type { LnurlFetch } from "../wallet/lightning-address.js";
import { isMsats } from "../wallet/untrusted.js";
import type { Wallet } from "../wallet/wallet.js";
import type { InvoiceToShow } from "./job-charges.js";
import type { JobHandle } from "./job-handle.js";
import { cipherOf, type Signer } from "./signer.js";

/**
 * How jobs are paid for. A call's options override the client's.
 *
 * @example
 * ```ts
 * import { Budget, type Spending, type Wallet } from "openagents-node/client";
 *
 * declare const wallet: Wallet;
 * const spending: Spending = { wallet, budget: new Budget(50_000) };
 * ```
 */
export interface Spending {
  /** The wallet that pays. */
  wallet?: Wallet;
  /**
   * The most to pay in all, in millisats. The default is 0. Calls and clients that share a `Budget` share its limit.
   * A call pays no more than its bid or the announced price, unless its own options give a number here.
   */
  budget?: number | Budget;
  /** Where each payment is recorded before it is made. By default, in memory. */
  attempts?: Attempts;
  /** The Lightning address that refunds go to. By default, they go to an invoice from `wallet`. */
  refundTo?: string;
  /**
   * Shows an invoice to a person, who can pay it from any wallet while the job waits. It is called once for each
   * invoice, unless there is both a wallet and a budget.
   */
  onInvoice?(invoice: InvoiceToShow): unknown;
}

/**
 * The options of `new Client`.
 *
 * @example
 * ```ts
 * import { Client, type ClientOptions } from "openagents-node/client";
 *
 * const options: ClientOptions = {
 *   relays: ["wss://relay.example.com"],
 *   wallet: "nostr+walletconnect://…",
 *   budget: 50_000,
 * };
 * const client = new Client(options);
 * ```
 */
export interface ClientOptions extends Omit<Spending, "wallet"> {
  /** The only addresses that the client dials, besides its wallet's. */
  relays: readonly string[];
  /** Signs requests. By default, a new key that lasts as long as the client. */
  signer?: Signer;
  /** A Nostr Wallet Connect URL, or a wallet that is yours to close. */
  wallet?: string | Wallet;
  /** Receives warnings about relays that fail. By default, nothing is logged. */
  log?: Logger;
  /** @internal */
  clock?: Clock;
  /** @internal */
  dial?: Dial;
  /** @internal */
  fetch?: LnurlFetch;
  /** @internal */
  fileFetch?: typeof fetch;
}

/**
 * Narrows a search for providers or actions.
 *
 * @example
 * ```ts
 * import { type Client } from "openagents-node/client";
 *
 * declare const client: Client;
 * const listings = await client.discover({ kinds: [5002], providers: ["npub1…"] });
 * ```
 */
export interface DiscoverOptions {
  /** Only providers of these request kinds. */
  kinds?: readonly number[];
  /** Only these providers, by public key in hex or as npubs. */
  providers?: readonly string[];
  /** Aborts the search. */
  signal?: AbortSignal;
}

/**
 * The options of `Client.reputation` and `Client.rank`.
 *
 * @example
 * ```ts
 * import { type Client } from "openagents-node/client";
 *
 * declare const client: Client;
 * const ranked = await client.rank(await client.actions(), { viewer: "npub1…" });
 * ```
 */
export interface ReputationOptions {
  /** Ratings by the keys that this public key follows are counted apart from strangers'. By default, the signer's. */
  viewer?: string;
  /** Aborts the look-up. */
  signal?: AbortSignal;
}

/**
 * How far an upload or a download has got.
 *
 * @example
 * ```ts
 * import { type TransferProgress } from "openagents-node/client";
 *
 * const show = ({ direction, bytes, size }: TransferProgress) => console.log(direction, bytes, "of", size);
 * ```
 */
export interface TransferProgress {
  /** An input is uploaded, and a result downloaded. */
  direction: "upload" | "download";
  /** The file's name, if it has one. */
  name?: string;
  /** How many bytes have been moved. */
  bytes: number;
  /** How many there are in all, if that is known. */
  size?: number;
}

/**
 * How a job's files are moved.
 *
 * @example
 * ```ts
 * import { type FileTransfers } from "openagents-node/client";
 *
 * const options: FileTransfers = { maxFileBytes: 10_000_000, onTransfer: ({ bytes }) => console.log(bytes) };
 * ```
 */
export interface FileTransfers {
  /** The largest result to fetch, in bytes. The default is 256 MiB. */
  maxFileBytes?: number;
  /** Called for each piece of a file that is moved. */
  onTransfer?(progress: TransferProgress): void;
}

/**
 * The options of one call.
 *
 * @example
 * ```ts
 * import { type Client } from "openagents-node/client";
 *
 * declare const client: Client;
 * await client.call(await client.find("shout"), { text: "hello" }, { encrypt: true, timeout: 60_000 });
 * ```
 */
export interface CallOptions extends Spending, FileTransfers {
  /**
   * Hides the input and the answers from relays. By default, that is done if the provider announces a scheme that the
   * signer has. `true` does it for any provider, and `false` for none.
   */
  encrypt?: boolean | EncryptionScheme;
  /** Aborting it cancels the job. */
  signal?: AbortSignal;
  /** After this many milliseconds the request expires and is cancelled. The default is 15 minutes. */
  timeout?: number;
  /** The price to offer the provider, in millisats. By default, its announced price, if that can be paid. */
  bid?: number;
  /** Called with the job's handle before the request is sent, so that it can be saved. If it throws, nothing is sent. */
  beforeSend?(handle: JobHandle): unknown;
  /**
   * Only sends the request, and leaves its invoices to the process that resumes it.
   * @internal
   */
  detached?: boolean;
}

/**
 * The options of `Client.resume`.
 *
 * @example
 * ```ts
 * import { type Client, type JobHandle } from "openagents-node/client";
 *
 * declare const client: Client;
 * declare const handle: JobHandle;
 * await client.resume(handle, { timeout: 60_000 });
 * ```
 */
export interface ResumeOptions extends Spending, FileTransfers {
  /** Aborting it ends the wait. The job goes on. */
  signal?: AbortSignal;
  /** How many milliseconds to wait. The job goes on afterwards. The default is 15 minutes. */
  timeout?: number;
}

export function toBudget(budget?: number | Budget): Budget {
  return budget instanceof Budget ? budget : new Budget(budget);
}

export function relayUrls(given: readonly string[]): string[] {
  const urls = Array.isArray(given) ? [...new Set(given.map(relayUrl))] : [];
  if (urls.length > 0 && urls.every((url) => url !== undefined)) return urls;
  throw new SetupError('`relays` must list ws:// or wss:// addresses, as in ["wss://relay.example.com"].');
}

/** How to write one call's request, and how to read its replies. */
export interface ResolvedCall {
  provider: string;
  timeout: number;
  event: RequestEventOptions;
  decrypt?: Decrypt;
}

/** Checks a call's options and applies their defaults. */
export function resolveCallOptions(
  provider: string,
  { encrypt, timeout = TIMING.run, bid }: CallOptions,
  { signer, urls, now }: { signer: Signer; urls: readonly string[]; now: number },
): ResolvedCall {
  checkTimeout(timeout);
  if (bid !== undefined && !isMsats(bid)) {
    throw new SetupError(`bid must be a whole number of millisats, not ${bid}.`);
  }
  const tags = [
    relaysTag(urls, LIMITS.relaysPerRequest),
    ["expiration", String(Math.ceil((now + timeout) / SECOND) + 1)],
    ...(bid === undefined ? [] : [["bid", String(bid)]]),
  ];
  const event = { provider, now, tags, nonce: bytesToHex(crypto.getRandomValues(new Uint8Array(12))) };
  if (!encrypt) return { provider, timeout, event };
  const cipher = cipherOf(signer, encrypt);
  return {
    provider,
    timeout,
    event: { ...event, encrypt: (text) => cipher.encrypt(provider, text) },
    decrypt: decryptFrom(provider, signer),
  };
}

export function checkTimeout(timeout: number): void {
  if (!(Number.isFinite(timeout) && timeout > 0)) {
    throw new SetupError(`timeout must be a number of milliseconds above 0, not ${timeout}.`);
  }
}

/** Returns a function that decrypts a provider's replies. Not every provider answers in the scheme of the request. */
export function decryptFrom(provider: string, signer: Signer): Decrypt {
  return (ciphertext) => cipherOf(signer, schemeOf(ciphertext)).decrypt(provider, ciphertext);
}
