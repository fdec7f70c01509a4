import { JobError } from "../base/errors.js";
import { parseLink } from "../files/link.js";
import { RemoteFile } from "../files/remote-file.js";
import { RELAY_TAG_BYTES } from "../nip90/files.js";
import { blameProvider } from "../template/blame-provider.js";
import { checkFile, type FileRules, mapFiles, rulesOf } from "../template/file-socket.js";
import { schemaOf } from "../template/schema.js";
import type { Sockets } from "../template/sockets.js";
import type { PlainRequest } from "./drafts.js";
import { Job } from "./job.js";

/**
 * The files of one request. Each is replaced by a placeholder, so that the request can be validated and rendered before
 * anything is uploaded.
 */
export class Attachments {
  /** The files, or long data URLs, by placeholder. */
  readonly files = new Map<string, Blob | RemoteFile | string>();
  readonly #encrypted: boolean;
  readonly #remoteFiles: boolean;

  /** With `remoteFiles`, a `RemoteFile` is attached too, where its link alone may not let the provider read it. */
  constructor(encrypted: boolean, { remoteFiles = false } = {}) {
    this.#encrypted = encrypted;
    this.#remoteFiles = remoteFiles;
  }

  /** Returns an action's input without its files. Throws a JobError if a socket does not take its file. */
  fromInput(sockets: Sockets, input: unknown): object {
    const schema = blameProvider(() => schemaOf(sockets, "in"));
    return mapFiles(schema, input, (file, rules) => this.#take(file, rules)) as object;
  }

  /** Returns a plain request in which each file is a `url` input. */
  fromRequest({ files = [], inputs = [], ...request }: PlainRequest): PlainRequest {
    const urls = files.map((file) => ({ data: this.#take(file, rulesOf({}, "A file")), type: "url" }));
    return { ...request, inputs: [...urls, ...inputs] };
  }

  #take(file: unknown, rules: FileRules): string | Job {
    if (file instanceof Job) return file;
    // A slice has no link of its own.
    if (file instanceof Blob || (file instanceof RemoteFile && (this.#remoteFiles || !file.toJSON()))) {
      checkFile(file, rules);
      return this.#placeholderFor(file);
    }
    const url = file instanceof RemoteFile ? file.toJSON() : file instanceof URL ? file.href : file;
    const link = typeof url === "string" ? parseLink(url) : undefined;
    if (!link || typeof url !== "string") {
      throw new JobError(`${rules.label} must be a File, a Blob, or an http, https or data URL.`);
    }
    if (link.key && !this.#encrypted) {
      throw new JobError(
        `${rules.label} is an encrypted file, whose key this request would publish. Encrypt the call.`,
      );
    }
    checkFile(link, rules);
    return /^data:/i.test(url) && url.length > RELAY_TAG_BYTES ? this.#placeholderFor(url) : url;
  }

  #placeholderFor(file: Blob | RemoteFile | string): string {
    const placeholder = `attachment:${crypto.getRandomValues(new Uint32Array(4)).join("-")}.`;
    this.files.set(placeholder, file);
    return placeholder;
  }
}
