import { Command, InvalidArgumentError } from "commander";
import type { Format } from "../base/settings/environment.js";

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

/** Reads an option's value as a setting of this format is read. */
export function parsedAs<Value>({ allowed, parse }: Format<Value>): (text: string) => Value {
  return (text) => {
    const value = parse(text.trim());
    if (value === undefined) throw new InvalidArgumentError(`It must be ${allowed}.`);
    return value;
  };
}
