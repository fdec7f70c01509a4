import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** Returns a program's path, or `undefined` if it is not on the PATH. */
export function onPath(name: string) {
  return process.env.PATH?.split(delimiter)
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}
