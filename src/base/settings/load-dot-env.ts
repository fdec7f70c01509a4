// Imported for its effect by the package's entry points, so that a program has its own variables from `.env` by the time
// that its first line runs.
import { readFileSync } from "node:fs";
import { parse } from "dotenv";
import { isPrivateSetting } from "./names.js";

try {
  for (const [name, value] of Object.entries(parse(readFileSync(".env")))) {
    // Our secrets stay out, since every child process and crash reporter would get them.
    if (!isPrivateSetting(name)) process.env[name] ??= value;
  }
} catch {
  // The file is optional. If it is there and cannot be read, `readEnvironment` says so at the start.
}
