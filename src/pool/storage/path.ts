import { RpcError } from "../../rpc/rpc-error.js";

const PATH_BYTES = 1024;

/** A path in its one form, `/a/b`. The root is the empty text. */
export function folderPath(text: string): string {
  const refuse = (reason: string): never => {
    throw new RpcError("INVALID_ARGUMENT", `A path on a disk ${reason}.`);
  };
  if (Buffer.byteLength(text) > PATH_BYTES) refuse(`may have ${PATH_BYTES} bytes at most`);
  if (/\p{Cc}/u.test(text)) refuse("may not hold control characters");
  // A path is only a name here, but whoever lists a disk may well copy its files into a real folder, on any system.
  const steps = text.split(/[/\\]/).filter((step) => step !== "" && step !== ".");
  if (steps.includes("..")) refuse('may not hold "..". Write it from the root of the disk');
  return steps.map((step) => `/${step.normalize()}`).join("");
}

export function filePath(text: string): string {
  const path = folderPath(text);
  if (!path) throw new RpcError("INVALID_ARGUMENT", "The path names no file. Give one such as /notes.txt.");
  return path;
}
