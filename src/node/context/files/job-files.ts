import { createReadStream } from "node:fs";
import { open } from "node:fs/promises";
import { JobError } from "../../../base/errors.js";
import { LIMITS } from "../../../base/limits.js";
import { bytesOf, counted, digestOf } from "../../../files/bytes.js";
import { encrypted, newFileKey } from "../../../files/cipher.js";
import { BINARY, formatLink, mediaType, PLAIN_TEXT } from "../../../files/link.js";
import { fitsEvent } from "../../../nip90/files.js";
import type { Job } from "../../../nip90/job.js";
import { checkFile, type FileRules, isFile, mapFiles, rulesOf } from "../../../template/file-socket.js";
import { type Schema, schemaOf } from "../../../template/schema.js";
import type { Sockets } from "../../../template/sockets.js";
import { inputFile } from "./input-file.js";
import {
  type FileSupport,
  fetchInput,
  fileSupportOf,
  NO_FILE_SERVER,
  type NodeFilesDeps,
  storeResult,
} from "./node-files.js";
import type { ResultFile } from "./result-value.js";
import { TempFolder } from "./temp-folder.js";

/** The files of one run: its inputs, its result, and the temporary folder that holds them. */
export class JobFiles {
  readonly folder: TempFolder;
  readonly #job: Job;
  readonly #deps: NodeFilesDeps;
  #support?: Promise<FileSupport>;

  constructor(job: Job, deps: NodeFilesDeps) {
    this.folder = new TempFolder(deps.clock);
    this.#job = job;
    this.#deps = deps;
  }

  /** Returns a validated input with an `InputFile` in place of each file's URL. */
  withFiles(schema: Schema, input: Record<string, unknown>): Record<string, unknown> {
    const toFile = (url: unknown, rules: FileRules): unknown =>
      inputFile(url, rules, {
        folder: this.folder,
        secret: this.#job.encrypted,
        maxBytes: async () => (await this.#supported()).maxFileBytes,
        fetch: (link, save) => fetchInput(this.#job.id, link, save, this.#deps),
      });
    return mapFiles(schema, input, toFile) as Record<string, unknown>;
  }

  /** Stores a result, and returns its link. Returns `undefined` for a text that is to be sent in its event after all. */
  async store(result: string | ResultFile, sockets: Sockets): Promise<string | undefined> {
    if (typeof result !== "string") {
      const [socket = {}, ...others] = Object.values(schemaOf(sockets, "out").properties ?? {}).filter(isFile);
      return this.#store(result, rulesOf(others.length === 0 ? socket : {}, "The result")).finally(result.close);
    }
    const { servers, maxEventBytes } = await this.#supported();
    const fits = fitsEvent(result, this.#job.encrypted, Math.min(maxEventBytes, LIMITS.resultBytes));
    if (servers === 0 || fits) return undefined;
    const text = { bytes: bytesOf(new Blob([result]).stream()), type: PLAIN_TEXT };
    return this.#store(text, rulesOf({}, "The result"), "text");
  }

  /** The file is written to disk first, because Blossom needs its hash before its bytes, and a retry needs them again. */
  async #store(file: ResultFile, { label, accept, maxBytes }: FileRules, as?: string): Promise<string> {
    const { servers, maxFileBytes } = await this.#supported();
    if (servers === 0) throw new JobError(`The result is a file, but ${NO_FILE_SERVER}`);
    const rules = { label, accept: [], maxBytes: Math.min(maxBytes, maxFileBytes) };
    checkFile({ size: file.size }, rules);
    let size = 0;
    const content = counted(file.bytes, (total) => {
      size = total;
      this.#deps.signal.throwIfAborted();
      checkFile({ size }, rules);
    });
    const key = this.#job.encrypted ? newFileKey() : undefined;
    const path = await this.folder.newFile();
    const handle = await open(path, "wx");
    const digest = await digestOf(encrypted(content, key), (piece) => handle.writeFile(piece)).finally(() =>
      handle.close(),
    );
    // Bytes with no type of their own take the one that the output socket names.
    const type = mediaType(file.type) ?? mediaType(accept.length === 1 ? accept[0] : "") ?? BINARY;
    const stored = { ...digest, job: this.#job.id, type: key ? BINARY : type };
    const url = await storeResult(stored, () => createReadStream(path), servers, this.#deps);
    return formatLink({ url, sha256: digest.sha256, size, type, name: file.name, key, as });
  }

  #supported(): Promise<FileSupport> {
    this.#support ??= fileSupportOf(this.#deps);
    return this.#support;
  }
}
