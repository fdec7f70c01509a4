#!/usr/bin/env node
import { isBundled, runBundle } from "./bundle/load.js";

const name = process.argv[2] ?? "";
if (isBundled(name)) {
  await runBundle(name);
} else {
  const [{ loadCommands }, { runProgram }] = await Promise.all([
    import("./all-commands.js"),
    import("./run-program.js"),
  ]);
  await runProgram(await loadCommands(name));
}
