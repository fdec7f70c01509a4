import { accessSync, constants, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { resolve, sep } from "node:path";
import { JobError } from "../../../base/errors.js";
import { type Environment, type Format, setting } from "../../../base/settings/environment.js";

/** The type that Linux's `statfs` gives a file system that is held in memory. */
const TMPFS = 0x01021994;

export const NO_MEMORY_DIR =
  "This machine has no folder in memory, so an encrypted job that uses path() or tempDir() fails. " +
  "Set NODE_MEMORY_DIR to a folder on a RAM disk.";

/** Fails an encrypted job that needs a folder in memory. Its message is for the customer. */
export class NoMemoryDirError extends JobError {
  constructor() {
    super("This provider cannot keep an encrypted job's files in memory, and does not put them on disk.");
  }
}

const writableFolder: Format<string> = {
  allowed: "a folder that exists, and that this user can write to",
  parse(path) {
    // With the separator at its end, the path of a file is refused too.
    accessSync(resolve(path) + sep, constants.W_OK);
    return resolve(path);
  },
};

/** Returns the folder in which an encrypted job's files may be in clear, if there is one. */
export function memoryDirOf(env: Environment): string | undefined {
  return setting(env, "NODE_MEMORY_DIR", writableFolder) ?? [tmpdir(), "/dev/shm"].find(isInMemory);
}

/** Like `memoryDirOf`, for a node that only its own developer can call. There, the disk will do if need be. */
export function developmentMemoryDir(env: Environment): string {
  return memoryDirOf(env) ?? tmpdir();
}

/** Returns what the operator should know about this folder, if anything. Only Linux can tell that one is on a disk. */
export function memoryDirWarning(folder: string | undefined): string | undefined {
  if (!folder) return NO_MEMORY_DIR;
  return process.platform === "linux" && !isInMemory(folder)
    ? `NODE_MEMORY_DIR is ${folder}, which is not a tmpfs. Unless it is a RAM disk, encrypted jobs' files reach a disk in clear.`
    : undefined;
}

function isInMemory(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return statfsSync(folder).type === TMPFS;
  } catch {
    return false;
  }
}
