import { createReadStream } from "node:fs";
import { writeFile } from "node:fs/promises";
import { JobError } from "../../../base/errors.js";
import type { FileDownload } from "../../../files/blossom.js";
import { type Bytes, counted, verified } from "../../../files/bytes.js";
import { decrypted, encrypted, encryptedSize, newFileKey } from "../../../files/cipher.js";
import { extensionOf } from "../../../files/extensions.js";
import { BINARY, type FileLink, parseLink } from "../../../files/link.js";
import { type InputFile, RemoteFile } from "../../../files/remote-file.js";
import { checkFile, type FileRules } from "../../../template/file-socket.js";
import type { TempFolder } from "./temp-folder.js";

export interface InputFileDeps {
  folder: TempFolder;
  /** Where an encrypted job's file may be in clear. It is absent for a public job. */
  secretFolder?: TempFolder;
  /** Returns the largest file that the pool allows. */
  maxBytes(): Promise<number>;
  fetch(link: FileLink, save: (file: FileDownload) => Promise<void>): Promise<void>;
}

/**
 * Returns the file that a socket's URL names. Throws a JobError if the link alone shows that the socket cannot take it.
 *
 * The first read fetches the whole file to disk and checks it, so a runner never sees bytes that then turn out wrong.
 * An encrypted job's file is on disk only encrypted.
 */
export function inputFile(text: unknown, rules: FileRules, deps: InputFileDeps): InputFile {
  const parsed = parseLink(String(text));
  if (!parsed) throw new JobError(`${rules.label} must be a file, or an http, https or data URL.`);
  const link = parsed;
  checkFile(link, rules);
  const key = deps.secretFolder ? newFileKey() : undefined;
  // Some programs go by the extension. It comes from the type, since the name is the customer's to choose.
  const newPath = (folder = deps.folder): Promise<string> => folder.newFile(`.${extensionOf(link.type)}`);
  let saved: Promise<string> | undefined;
  let clear: Promise<string> | undefined;

  async function save(): Promise<string> {
    const allowed = { ...rules, maxBytes: Math.min(rules.maxBytes, await deps.maxBytes()) };
    checkFile(link, allowed);
    let path = "";
    await deps.fetch(link, async ({ type = BINARY, size: storedSize = 0, bytes }) => {
      link.type ??= type;
      checkFile({ type: link.type, size: storedSize > encryptedSize(allowed.maxBytes) ? storedSize : 0 }, allowed);
      let size = 0;
      const content = counted(decrypted(verified(bytes, link.sha256), link.key), (total) => {
        size = total;
        checkFile({ size }, allowed);
        // A price may have been worked out from the size.
        if (size > (link.size ?? size)) throw new JobError(`${rules.label} is larger than its link says.`);
      });
      path ||= await newPath();
      await writeFile(path, encrypted(content, key));
      link.size = size;
    });
    return path;
  }

  function stored(): Promise<string> {
    saved ??= save();
    return saved;
  }

  async function* read(): Bytes {
    yield* decrypted(createReadStream(await stored()), key);
  }

  async function decrypt(): Promise<string> {
    await stored();
    const path = await newPath(deps.secretFolder);
    await writeFile(path, read());
    return path;
  }

  function path(): Promise<string> {
    clear ??= key ? decrypt() : stored();
    return clear;
  }

  return Object.assign(new RemoteFile(link, read), { path });
}
