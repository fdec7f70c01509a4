import { type Clock, SECOND } from "../base/clock.js";
import { JobError } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { retry } from "../base/retry.js";
import { download, onFirstServer, type Transfer, upload } from "../files/blossom.js";
import { type Bytes, bytesOf, checkSize, counted, digestOf, limited, textOf, verified } from "../files/bytes.js";
import { decrypted, encrypted, newFileKey } from "../files/cipher.js";
import { BINARY, type FileLink, formatLink, isLoopbackHost, mediaType } from "../files/link.js";
import { RemoteFile } from "../files/remote-file.js";
import type { UploadTargets } from "../nip90/files.js";
import type { RequestDraft } from "../nip90/request-event.js";
import type { RelaySet } from "../relay-client/relay-set.js";
import type { Attachments } from "./attachments.js";
import { CallError, throwAsCallError } from "./call-error.js";
import type { CallOptions, TransferProgress } from "./options.js";
import { platform } from "./platform.js";
import type { Result } from "./reply-stream.js";
import type { Signer } from "./signer.js";
import { findUploadTargets, uploadInputs } from "./upload-inputs.js";

const TEXT_ATTEMPTS = 4;

export interface ProviderFilesDeps {
  relays: RelaySet;
  signer: Signer;
  clock: Clock;
  /** Replaces the guarded fetch. */
  fetch?: typeof fetch;
}

type TransferOptions = Pick<CallOptions, "encrypt" | "signal" | "maxFileBytes" | "onTransfer">;

/** Moves one call's files: uploads its inputs to the provider's servers, and fetches its result. */
export class ProviderFiles {
  readonly #provider: string;
  readonly #options: TransferOptions;
  readonly #deps: ProviderFilesDeps;
  #local?: Promise<boolean>;

  constructor(provider: string, options: TransferOptions, deps: ProviderFilesDeps) {
    this.#provider = provider;
    this.#options = options;
    this.#deps = deps;
  }

  /** Uploads the attachments, and the texts that a relay would refuse. Returns the draft with links in their places. */
  upload(draft: RequestDraft, attachments: Attachments): Promise<RequestDraft> {
    return uploadInputs(draft, attachments, {
      encrypted: Boolean(this.#options.encrypt),
      targets: () => this.#targets(),
      put: (...given) => this.#put(...given),
    });
  }

  /**
   * Returns a result's `content` and `file`. A text that was sent as a file is fetched now, and a file when it is read.
   * `onFailure` is called if the server does not give what the link describes.
   */
  async resultOf(
    link: FileLink,
    signal: AbortSignal,
    onFailure?: () => void,
  ): Promise<Pick<Result, "content" | "file">> {
    // This may ask the relays, which the caller may have closed by the time that it reads the file.
    await this.#isLocal();
    const when = (error: unknown, failures: number): boolean => error instanceof CallError && failures < TEXT_ATTEMPTS;
    let attempts = 0;
    const readText = (): Promise<string> =>
      textOf(this.#get(link, signal, ++attempts < TEXT_ATTEMPTS ? undefined : onFailure));
    if (link.as) return { content: await retry(this.#deps.clock, readText, { when, signal }) };
    return { content: link.url, file: new RemoteFile(link, () => this.#get(link, this.#options.signal, onFailure)) };
  }

  async #put(
    given: Blob | RemoteFile,
    { servers, maxBytes = LIMITS.fileBytes }: UploadTargets,
    as?: string,
  ): Promise<string> {
    if (servers.length === 0) throw new CallError("invalid", "The provider names no server to upload files to.");
    const file = given instanceof Blob ? given : await given.blob();
    const name = "name" in file ? String(file.name) : undefined;
    checkSize(file.size, maxBytes, name || "The file");
    const type = mediaType(file.type) ?? BINARY;
    const key = this.#options.encrypt ? newFileKey() : undefined;
    const read = (): Bytes => encrypted(bytesOf(file.stream()), key);
    // Blossom needs the hash before the bytes, so the file is read twice rather than held in memory.
    const digest = await digestOf(counted(read(), () => this.#options.signal?.throwIfAborted()));
    const transfer = await this.#transfer(this.#options.signal);
    const url = await onFirstServer(servers, async (server) => {
      const body = await platform.requestBody(this.#reported(read(), { direction: "upload", name, size: digest.size }));
      const sign = this.#deps.signer.signEvent.bind(this.#deps.signer);
      await upload(server, { ...digest, type: key ? BINARY : type, body, sign }, transfer);
      // The server may answer with the URL of a CDN, which the provider would not know as its own.
      return new URL(`/${digest.sha256}`, server).href;
    }).catch(throwAsTransferError);
    return formatLink({ url, sha256: digest.sha256, size: file.size, type, name, key, as });
  }

  async *#get({ url, sha256, size, name, key }: FileLink, signal?: AbortSignal, onFailure?: () => void): Bytes {
    const { maxFileBytes = LIMITS.fileBytes } = this.#options;
    try {
      checkSize(size, maxFileBytes, "The result");
      const { bytes } = await download(url, await this.#transfer(signal));
      const content = limited(decrypted(verified(bytes, sha256), key), size ?? maxFileBytes, "The result");
      yield* this.#reported(content, { direction: "download", name, size });
    } catch (error) {
      if (error instanceof JobError && (size ?? 0) <= maxFileBytes) onFailure?.();
      throwAsTransferError(error);
    }
  }

  #reported(bytes: Bytes, file: Omit<TransferProgress, "bytes">): Bytes {
    return counted(bytes, (total) => this.#options.onTransfer?.({ ...file, bytes: total }));
  }

  #targets(urls?: string[]): Promise<UploadTargets> {
    const { signal } = this.#options;
    return findUploadTargets(this.#deps.relays, this.#provider, { urls, signal }).catch(throwAsCallError);
  }

  async #transfer(signal?: AbortSignal): Promise<Transfer> {
    const { clock, fetch = platform.fileFetch(await this.#isLocal()) } = this.#deps;
    return { fetch, clock, stallTimeout: LIMITS.fileStallSeconds * SECOND, signal };
  }

  /** Returns whether the provider is on a loopback relay that the user named. Only then may it serve from loopback. */
  async #isLocal(): Promise<boolean> {
    const { urls } = this.#deps.relays;
    const local = urls.filter((url) => isLoopbackHost(new URL(url).hostname));
    if (local.length === 0 || local.length === urls.length) return local.length > 0;
    this.#local ??= this.#targets(local).then(
      ({ servers }) => servers.length > 0,
      () => false,
    );
    return this.#local;
  }
}

function throwAsTransferError(cause: unknown): never {
  throw cause instanceof JobError ? new CallError("transfer-failed", cause.message, { cause }) : cause;
}
