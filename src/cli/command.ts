import { Command, InvalidArgumentError } from "commander";
import type { Format } from "../base/settings/environment.js";

export interface CommonOptions {
  json?: boolean;
}

/**
 * Creates a command that only groups sub-commands, with an example at the end of its `--help`. It has no options,
 * because commander would give them to the group instead of the sub-command.
 */
export function group(name: string, description: string, example: string): Command {
  return new Command(name)
    .description(description)
    .showHelpAfterError("Add --help to see how the command is used.")
    .addHelpText("after", `\nExample:\n  ${example}`);
}

/** Creates a command with an example in its `--help` and the `--json` option. */
export function command(name: string, description: string, example: string): Command {
  return group(name, description, example).option("--json", "print the result as JSON");
}

/** Returns a commander parser that validates an option in the same way as a setting of this format. */
export function parsedAs<Value>({ allowed, parse }: Format<Value>): (text: string) => Value {
  return (text) => {
    const value = parse(text.trim());
    if (value === undefined) throw new InvalidArgumentError(`It must be ${allowed}.`);
    return value;
  };
}

/** A commander parser for an option that may be repeated. It collects the values in a list. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
