import { type Clock, MINUTE, SECOND } from "../../base/clock.js";
import { JobError } from "../../base/errors.js";
import type { Limits } from "../../base/limits.js";
import { withTimeout } from "../../base/timeout.js";
import { download, type FileDownload, type Transfer, upload } from "../../files/blossom.js";
import { checkSize, type Digest, digestOf, limited, sliced, textOf, verified } from "../../files/bytes.js";
import { decrypted, encryptedSize } from "../../files/cipher.js";
import { extensionOf } from "../../files/extensions.js";
import { type FileLink, formatLink } from "../../files/link.js";
import { RELAY_EVENT_BYTES, serverListEvent, type UploadTargets } from "../../nip90/files.js";
import type { EventTemplate } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import type { FileStore, IncomingFile } from "./file-store.js";

const TEXT_TIMEOUT = MINUTE;
const MISSING = "An uploaded input has expired, or never arrived. Upload it again.";

/** Where a pool keeps files. */
export interface FileOptions {
  /** The public URL of the pool's own file server, if it has one. It is tried first. */
  ownUrl?: string;
  /** The origins of outside Blossom servers. */
  servers?: readonly string[];
  maxEventBytes?: number;
  /** Fetches URLs that strangers name. It must refuse private addresses. */
  fetchStranger?: typeof fetch;
}

export interface PoolFilesDeps {
  own: FileStore;
  identity: Identity;
  limits: Limits;
  clock: Clock;
}

/** Stores and reads the files of a pool's jobs, in its own database or on outside Blossom servers. */
export class PoolFiles {
  /** The URLs of all servers, in the order in which they are tried. */
  readonly servers: readonly string[];
  readonly maxEventBytes: number;
  readonly own: FileStore;
  readonly #options: FileOptions;
  readonly #deps: PoolFilesDeps;

  constructor(options: FileOptions, deps: PoolFilesDeps) {
    this.servers = [...(options.ownUrl ? [options.ownUrl] : []), ...(options.servers ?? [])];
    this.maxEventBytes = options.maxEventBytes ?? RELAY_EVENT_BYTES;
    this.own = deps.own;
    this.#options = options;
    this.#deps = deps;
  }

  /** Where this pool takes uploads. */
  get targets(): UploadTargets {
    return { servers: [...this.servers], restoresTexts: this.servers.length > 0 };
  }

  /** Returns the event that tells customers where to upload, or none if there is no such place. */
  announcements(now: number): EventTemplate[] {
    return this.servers.length > 0 ? [serverListEvent(this.servers, this.#deps.limits.fileBytes, now)] : [];
  }

  /** Stores a result on one of the servers, and returns its URL once it can be fetched from there. */
  async putResult(server: string, file: IncomingFile): Promise<string> {
    const { sha256, size, type, signal } = file;
    checkSize(size, encryptedSize(this.#deps.limits.fileBytes));
    if (server === this.#options.ownUrl) {
      await this.own.putResult(file);
      return fileUrl(server, sha256, type);
    }
    const url = await this.#upload(server, file);
    // The customer pays for what the server gives back, so read that before the result is published.
    if (await this.#readsBack({ url, sha256, size }, signal)) return url;
    throw new JobError(`${new URL(server).host} gave back other bytes than it was sent.`);
  }

  /** Whether a result is as it was stored. Throws a JobError if its server does not give it. */
  async isIntact({ url, sha256 = "", size = 0, key }: FileLink, signal: AbortSignal): Promise<boolean> {
    if (await this.own.findResult(sha256)) return true;
    return this.#readsBack({ url, sha256, size: key ? encryptedSize(size) : size }, signal);
  }

  /**
   * Uploads a sub-job's input to a server of its provider, and returns its URL. In the pool's own database it is an
   * upload like any other of this customer, so only jobs can read it.
   */
  async putInput(server: string, file: IncomingFile, customer: string): Promise<string> {
    checkSize(file.size, encryptedSize(this.#deps.limits.fileBytes));
    await (server === this.#options.ownUrl ? this.own.putUpload(customer, file) : this.#upload(server, file));
    return `${server}/${file.sha256}`;
  }

  /** Starts to read a file from the pool's database or its outside servers. Returns `undefined` if it is elsewhere. */
  async open({ url, sha256 }: FileLink, signal: AbortSignal): Promise<FileDownload | undefined> {
    if (!sha256) return undefined;
    const stored = await this.own.findAny(sha256);
    if (stored) return { type: stored.label, size: stored.size, bytes: stored.chunks };
    const origin = URL.parse(url)?.origin ?? "";
    if (origin === this.#options.ownUrl) throw new JobError(MISSING);
    // Only the hash is taken from the customer, who must not choose a path on a server that the address guard skips.
    return this.#isOutside(origin) ? download(`${origin}/${sha256}`, this.#transfer(origin, signal)) : undefined;
  }

  /** Like `open`, but fetches a file that is elsewhere through the address guard. */
  async openAnywhere(link: FileLink, signal: AbortSignal): Promise<FileDownload> {
    return (await this.open(link, signal)) ?? download(link.url, this.#transfer("", signal));
  }

  /** Whether a result was stored in the pool's own database, and is not there any more. */
  async hasLost({ url, sha256 = "" }: FileLink): Promise<boolean> {
    return URL.parse(url)?.origin === this.#options.ownUrl && !(await this.own.findResult(sha256));
  }

  /**
   * Keeps an upload for the request that names it. Throws a JobError if it should be in the database and is not, or if
   * it is a text on a stranger's server, which could keep the pool waiting before anything is paid.
   */
  async expect({ url, sha256 = "", as }: FileLink): Promise<void> {
    const { origin } = new URL(url);
    if (await this.own.findAny(sha256)) await this.own.keepForRequest(sha256);
    else if (origin === this.#options.ownUrl) throw new JobError(MISSING);
    else if (as && !this.#isOutside(origin)) throw new JobError("Upload a text to a server that the provider lists.");
  }

  /**
   * Returns what a runner gets for a link: the text that it stands for, or else the link itself. Throws a JobError if
   * the text cannot be had, or is too large.
   */
  async contentOf(link: FileLink, maxBytes: number, what: string): Promise<string> {
    if (!link.as) return formatLink(link);
    const read = async (signal: AbortSignal): Promise<string> => {
      checkSize(link.size || 1, maxBytes, what);
      const { bytes } = await this.openAnywhere(link, signal);
      return textOf(limited(decrypted(verified(bytes, link.sha256), link.key), maxBytes, what));
    };
    return withTimeout(this.#deps.clock, TEXT_TIMEOUT, (signal) =>
      read(signal).catch((error: unknown) => {
        throw signal.aborted ? new JobError(`${what} was not fetched within ${TEXT_TIMEOUT / SECOND} s.`) : error;
      }),
    );
  }

  async #readsBack({ url, sha256, size }: Digest & { url: string }, signal: AbortSignal): Promise<boolean> {
    const stored = await download(url, this.#transfer(url, signal));
    return (await digestOf(sliced(stored.bytes, 0, size + 1))).sha256 === sha256;
  }

  #upload(server: string, { bytes, signal, ...file }: IncomingFile): Promise<string> {
    const sign = (event: EventTemplate): ReturnType<Identity["sign"]> => this.#deps.identity.sign(event);
    return upload(server, { ...file, body: bytes, sign }, this.#transfer(server, signal));
  }

  #isOutside(origin = ""): boolean {
    return this.#options.servers?.includes(origin) ?? false;
  }

  /** The operator's own servers are exempt from the address guard. */
  #transfer(url: string, signal: AbortSignal): Transfer {
    const { clock, limits } = this.#deps;
    const { fetchStranger = refuse } = this.#options;
    const trusted = this.#isOutside(URL.parse(url)?.origin);
    return { fetch: trusted ? fetch : fetchStranger, clock, stallTimeout: limits.fileStallSeconds * SECOND, signal };
  }
}

/** Returns a file's URL, with the extension that clients need to show it. */
export function fileUrl(server: string, sha256: string, type: string): string {
  return `${server}/${sha256}.${extensionOf(type)}`;
}

async function refuse(): Promise<never> {
  throw new Error("this pool fetches from no other server");
}
