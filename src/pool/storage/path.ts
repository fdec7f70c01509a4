import { RpcError } from "../../rpc/rpc-error.js";

const PATH_BYTES = 1024;

/** Normalizes a folder's path to the form `/a/b`. The root is the empty string. */
export function folderPath(text: string): string {
  const refuse = (reason: string): never => {
    throw new RpcError("INVALID_ARGUMENT", `A path on a disk ${reason}.`);
  };
  if (Buffer.byteLength(text) > PATH_BYTES) refuse(`may have ${PATH_BYTES} bytes at most`);
  if (/\p{Cc}/u.test(text)) refuse("may not hold control characters");
  // To the pool a path is only a name. But whoever lists a disk may copy its files to a real file system, so neither
  // kind of slash may lead out of the root.
  const segments = text.split(/[/\\]/).filter((segment) => segment !== "" && segment !== ".");
  if (segments.includes("..")) refuse('may not hold "..". Write it from the root of the disk');
  return segments.map((segment) => `/${segment.normalize()}`).join("");
}

/** Normalizes a file's path, which cannot be the root. */
export function filePath(text: string): string {
  const path = folderPath(text);
  if (!path) throw new RpcError("INVALID_ARGUMENT", "The path names no file. Give one such as /notes.txt.");
  return path;
}
