import { Command } from "commander";

export interface CommonOptions {
  json?: boolean;
}

/** A command with what they all have: `--json`, and an example at the end of its `--help`. */
export function command(name: string, description: string, example: string): Command {
  return new Command(name)
    .description(description)
    .option("--json", "print the result as JSON")
    .showHelpAfterError("Add --help to see how the command is used.")
    .addHelpText("after", `\nExample:\n  ${example}`);
}
