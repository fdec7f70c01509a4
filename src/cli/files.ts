import { createReadStream, openAsBlob } from "node:fs";
import { lstat, rename, rm, stat, writeFile } from "node:fs/promises";
import { basename, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { Option } from "commander";
import { messageOf, SetupError } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import type { Result, TransferProgress } from "../client/index.js";
import { limited } from "../files/bytes.js";
import { extensionOf, typeOfName } from "../files/extensions.js";
import { printProgress } from "./output.js";

/** A smaller transfer is over too soon for its progress to matter. */
const PROGRESS_STEP_BYTES = 1_000_000;

export function outputOption(): Option {
  return new Option("-o, --output <path>", "save the result there");
}

/** Opens a file to send, without reading it. Only stdin and other pipes, which cannot be read twice, are held in memory. */
export async function openFile(path: string): Promise<File> {
  const name = path === "-" ? "stdin" : basename(path);
  try {
    if (path !== "-" && (await stat(path)).isFile()) {
      return new File([await openAsBlob(path)], name, { type: typeOfName(name) });
    }
    const pieces: Uint8Array[] = [];
    const source = path === "-" ? process.stdin : createReadStream(path);
    for await (const piece of limited(source, LIMITS.fileBytes, "It")) pieces.push(piece);
    return new File(pieces, name, { type: typeOfName(name) });
  } catch (error) {
    throw new SetupError(`Cannot read ${path === "-" ? "stdin" : path} as an input: ${messageOf(error)}`);
  }
}

/** Returns a function that prints a transfer's progress at each tenth of it. */
export function transferPrinter(): (progress: TransferProgress) => void {
  let printed = "";
  return ({ direction, name = "a file", bytes, size = 0 }) => {
    const verb = direction === "upload" ? `Uploading ${name}` : "Downloading the result";
    const percent = 10 * Math.floor((10 * bytes) / size);
    const line = size < PROGRESS_STEP_BYTES ? `${verb}.` : `${verb}: ${percent}% of ${(size / 1e6).toFixed(1)} MB`;
    if (line !== printed) printProgress(line);
    printed = line;
  };
}

/** Throws a SetupError if nothing could be saved at this path, so that nobody pays to find that out. */
export async function checkOutput(path = "-"): Promise<void> {
  if (path === "-" || (await isSpecial(path))) return;
  try {
    if ((await stat(path).catch(() => undefined))?.isDirectory()) throw new Error("it is a folder");
    await writeFile(partOf(path), "");
    await rm(partOf(path));
  } catch (error) {
    throw new SetupError(`Cannot save to ${path}: ${messageOf(error)}.`);
  }
}

/**
 * Saves a result, and returns the path, or `undefined` if it went to stdout. With no path, a file goes to stdout if that
 * is a pipe, and otherwise into the working folder: binary data would garble a terminal.
 */
export async function saveResult({ id, content, file }: Result, given?: string): Promise<string | undefined> {
  const bytes = file?.stream() ?? [content];
  const toStdout = given === undefined || given === "-";
  if (toStdout && !process.stdout.isTTY) return void (await pipeline(bytes, process.stdout, { end: false }));
  // The provider's name for the file is not used, since it could replace one of the user's.
  const path = toStdout ? resolve(`result-${id.slice(0, 8)}.${file ? extensionOf(file.type) : "txt"}`) : given;
  if (await isSpecial(path)) return writeFile(path, bytes).then(() => path);
  // The hash is known only at the end, so the file gets its name only then.
  try {
    await writeFile(partOf(path), bytes);
    await rename(partOf(path), path);
  } finally {
    await rm(partOf(path), { force: true });
  }
  return path;
}

function partOf(path: string): string {
  return `${path}.${process.pid}.part`;
}

/** Returns whether a path is a device, a pipe or a link, which must be written to and not replaced. */
async function isSpecial(path: string): Promise<boolean> {
  const found = await lstat(path).catch(() => undefined);
  return found !== undefined && !found.isFile() && !found.isDirectory();
}
