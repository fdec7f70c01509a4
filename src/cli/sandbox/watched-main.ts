// The main script of a node under `openagents dev`. It runs the user's file, and reports each file that is loaded.
import { createRequire, register } from "node:module";
import { runScript } from "../run-script.js";
import { reportImport } from "./import-reports.js";

register("./import-reports.js", import.meta.url);
try {
  await runScript(process.argv[2] as string, [], reportImport);
} finally {
  // CommonJS and JSON files pass through neither the hook nor the compiler.
  for (const path of Object.keys(createRequire(import.meta.url).cache)) reportImport(path);
}
