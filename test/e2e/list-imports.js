// Imports the module that its argument names, and prints the address of every file that this loads.
import { writeSync } from "node:fs";
import { createRequire, register } from "node:module";
import { isMainThread } from "node:worker_threads";

export function load(url, context, next) {
  writeSync(1, `${url}\n`);
  return next(url, context);
}

// Node runs the hook above from a second copy of this file, in a thread of its own. It does not see `require`.
if (isMainThread) {
  register(import.meta.url);
  await import(process.argv[2]);
  console.log(Object.keys(createRequire(import.meta.url).cache).join("\n"));
}
