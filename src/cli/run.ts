import { existsSync } from "node:fs";
import type { Command } from "commander";
import { SetupError } from "../base/errors.js";
import { group } from "./command.js";

export function runCommand(): Command {
  return group("run", "Run a TypeScript or JavaScript file, with no build and no sandbox", "openagents run node.ts")
    .argument("<file>", "the script")
    .argument("[args...]", "its arguments; put -- before them if any starts with a hyphen")
    .action(async (file: string, args: string[]) => {
      if (!existsSync(file)) throw new SetupError(`There is no file ${file}. Check the path.`);
      const { runScript } = await import("./run-script.js");
      await runScript(file, args);
    });
}
