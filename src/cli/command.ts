import { Command, InvalidArgumentError } from "commander";
import type { Format } from "../base/settings/environment.js";

export interface CommonOptions {
  json?: boolean;
}

/** A name for sub-commands, with an example at the end of its `--help`. An option here would be taken from them. */
export function group(name: string, description: string, example: string): Command {
  return new Command(name)
    .description(description)
    .showHelpAfterError("Add --help to see how the command is used.")
    .addHelpText("after", `\nExample:\n  ${example}`);
}

export function command(name: string, description: string, example: string): Command {
  return group(name, description, example).option("--json", "print the result as JSON");
}

/** Reads an option's value as a setting of this format is read. */
export function parsedAs<Value>({ allowed, parse }: Format<Value>): (text: string) => Value {
  return (text) => {
    const value = parse(text.trim());
    if (value === undefined) throw new InvalidArgumentError(`It must be ${allowed}.`);
    return value;
  };
}
