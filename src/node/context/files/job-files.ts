import { createReadStream, existsSync } from "node:fs";
import { open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { JobError } from "../../../base/errors.js";
import { LIMITS } from "../../../base/limits.js";
import type { Uploader } from "../../../client/upload-inputs.js";
import { bytesOf, counted, digestOf, hashed } from "../../../files/bytes.js";
import { encrypted, newFileKey } from "../../../files/cipher.js";
import { BINARY, type FileLink, formatLink, mediaType, PLAIN_TEXT } from "../../../files/link.js";
import { RemoteFile } from "../../../files/remote-file.js";
import { fitsEvent, hashedLink } from "../../../nip90/files.js";
import type { Job } from "../../../nip90/job.js";
import { checkFile, type FileRules, isFile, mapFiles, rulesOf } from "../../../template/file-socket.js";
import { type Schema, schemaOf } from "../../../template/schema.js";
import type { Sockets } from "../../../template/sockets.js";
import { inputFile } from "./input-file.js";
import { NoMemoryDirError } from "./memory-dir.js";
import {
  type FilePlace,
  type FileSupport,
  fetchInput,
  fileSupportOf,
  NO_FILE_SERVER,
  type NodeFilesDeps,
  storeFile,
} from "./node-files.js";
import { fileOf, type ResultFile } from "./result-value.js";
import { TempFolder } from "./temp-folder.js";

/** Uploads the inputs of one sub-job. */
export interface SubJobUploader extends Uploader<FileSupport> {
  /**
   * For each link that it has made, a text that is the same whenever that file is uploaded. The link is not, since an
   * encrypted file gets a fresh key each time.
   */
  readonly fingerprints: ReadonlyMap<string, string>;
}

export interface JobFilesDeps extends NodeFilesDeps {
  memoryDir?: string;
}

/** The files of one run: its inputs, its sub-jobs' inputs, its result, and the temporary folders that hold them. */
export class JobFiles {
  /** The runner's own folder. */
  readonly tempDir: TempFolder;
  /** Holds the files as they are fetched or sent. Those of an encrypted job are encrypted. */
  readonly #folder = new TempFolder(tmpdir);
  readonly #secretFolder?: TempFolder;
  readonly #job: Job;
  readonly #deps: NodeFilesDeps;
  #support?: Promise<FileSupport>;

  constructor(job: Job, { memoryDir, ...deps }: JobFilesDeps) {
    const inMemory = (): string => {
      // A RAM disk can be ejected.
      if (memoryDir && existsSync(memoryDir)) return memoryDir;
      throw new NoMemoryDirError();
    };
    this.tempDir = new TempFolder(job.encrypted ? inMemory : tmpdir);
    this.#secretFolder = job.encrypted ? new TempFolder(inMemory) : undefined;
    this.#job = job;
    this.#deps = deps;
  }

  /** Returns a validated input with an `InputFile` in place of each file's URL. */
  withFiles(schema: Schema, input: Record<string, unknown>): Record<string, unknown> {
    const toFile = (url: unknown, rules: FileRules): unknown =>
      inputFile(url, rules, {
        folder: this.#folder,
        secretFolder: this.#secretFolder,
        maxBytes: async () => (await this.#supported()).maxFileBytes,
        fetch: (link, save) => fetchInput(this.#job.id, link, save, this.#deps),
      });
    return mapFiles(schema, input, toFile) as Record<string, unknown>;
  }

  /** Stores a result, and returns its link. Returns `undefined` for a text that is to be sent in its event after all. */
  async store(result: string | ResultFile, sockets: Sockets): Promise<string | undefined> {
    if (typeof result !== "string") {
      const [socket = {}, ...others] = Object.values(schemaOf(sockets, "out").properties ?? {}).filter(isFile);
      return this.#storeResult(result, rulesOf(others.length === 0 ? socket : {}, "The result")).finally(result.close);
    }
    const { servers, maxEventBytes } = await this.#supported();
    const fits = fitsEvent(result, this.#job.encrypted, Math.min(maxEventBytes, LIMITS.resultBytes));
    if (servers === 0 || fits) return undefined;
    const text = { bytes: bytesOf(new Blob([result]).stream()), type: PLAIN_TEXT };
    return this.#storeResult(text, rulesOf({}, "The result"), "text");
  }

  /** Returns an uploader that puts a sub-job's inputs on the servers of its provider, which may be this pool. */
  uploaderFor(provider: string, signal: AbortSignal): SubJobUploader {
    const deps = { ...this.#deps, signal };
    const fingerprints = new Map<string, string>();
    const put: SubJobUploader["put"] = async (file, { uploadServers, maxFileBytes, ownProvider }, as) => {
      // This pool's jobs can read what this job can, so a whole input file needs no copy.
      if (ownProvider && file instanceof RemoteFile && hashedLink(file.toJSON())) return file.toJSON();
      if (uploadServers.length === 0) throw new JobError("A sub-job's provider names no server to upload files to.");
      const { bytes, ...described } = fileOf(file);
      let content = "";
      const source = { ...described, bytes: hashed(bytes, ({ sha256 }) => (content = sha256)) };
      const places = uploadServers.map((uploadTo) => ({ uploadTo }));
      const stored = await this.#store(source, rulesOf({ maxBytes: maxFileBytes }, "A sub-job's input"), places, deps);
      const link = formatLink({ ...stored, as });
      fingerprints.set(link, formatLink({ url: "", sha256: content, name: stored.name, as }));
      return link;
    };
    return { encrypted: this.#job.encrypted, fingerprints, targets: () => fileSupportOf(deps, provider), put };
  }

  async removeFolders(): Promise<void> {
    await Promise.all([this.tempDir, this.#folder, this.#secretFolder].map((folder) => folder?.remove()));
  }

  async #storeResult(file: ResultFile, rules: FileRules, as?: string): Promise<string> {
    const { servers, maxFileBytes } = await this.#supported();
    if (servers === 0) throw new JobError(`The result is a file, but ${NO_FILE_SERVER}`);
    const allowed = { ...rules, maxBytes: Math.min(rules.maxBytes, maxFileBytes) };
    const places = Array.from({ length: servers }, (_, server) => ({ server }));
    return formatLink({ ...(await this.#store(file, allowed, places, this.#deps)), as });
  }

  /** The file is written to disk first, because Blossom needs its hash before its bytes, and a retry needs them again. */
  async #store(file: ResultFile, rules: FileRules, places: FilePlace[], deps: NodeFilesDeps): Promise<FileLink> {
    checkFile({ size: file.size }, rules);
    let size = 0;
    const content = counted(file.bytes, (total) => {
      size = total;
      deps.signal.throwIfAborted();
      checkFile({ size }, rules);
    });
    const key = this.#job.encrypted ? newFileKey() : undefined;
    const path = await this.#folder.newFile();
    const handle = await open(path, "wx");
    const digest = await digestOf(encrypted(content, key), (piece) => handle.writeFile(piece)).finally(() =>
      handle.close(),
    );
    // Bytes with no type of their own take the one that the output socket names.
    const type = mediaType(file.type) ?? mediaType(rules.accept.length === 1 ? rules.accept[0] : "") ?? BINARY;
    const stored = { ...digest, job: this.#job.id, type: key ? BINARY : type };
    const url = await storeFile(stored, () => createReadStream(path), places, deps);
    await rm(path, { force: true });
    return { url, sha256: digest.sha256, size, type, name: file.name, key };
  }

  #supported(): Promise<FileSupport> {
    this.#support ??= fileSupportOf(this.#deps);
    return this.#support;
  }
}
