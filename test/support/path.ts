import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** Where the program is, if it is installed. */
export function onPath(name: string) {
  return process.env.PATH?.split(delimiter)
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}
