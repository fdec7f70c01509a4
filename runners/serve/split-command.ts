import { SetupError } from "openagents-node";

/** A quoted part, an escaped character, a run of spaces, or any other character. */
const TOKEN = /'([^']*)'|"((?:\\.|[^"\\])*)"|\\([\s"'\\|&;<>$`])|(\s+)|(.)/gs;

/** Splits a command line into words, with a shell's quotes. Nothing is expanded, and a shell's operators are refused. */
export function splitCommand(command: string | readonly string[]): [program: string, ...args: string[]] {
  const [program, ...args] = typeof command === "string" ? wordsOf(command) : command;
  if (!program) throw new SetupError("The command is empty. Name a program.");
  return [program, ...args];
}

function wordsOf(line: string): string[] {
  const words: (string | undefined)[] = [undefined];
  for (const [, single, double, escaped, space, plain = ""] of line.matchAll(TOKEN)) {
    if (/["']/.test(plain)) throw new SetupError(`The command has a ${plain} that is not closed.`);
    if (/[|&;<>$`]/.test(plain)) {
      throw new SetupError(
        `The command is started without a shell, so ${plain} would have no effect. Put the command in a script, or the ${plain} in quotes.`,
      );
    }
    if (space) words.push(undefined);
    else words.push((words.pop() ?? "") + (single ?? double?.replace(/\\(["\\$`])/g, "$1") ?? escaped ?? plain));
  }
  return words.filter((word) => word !== undefined);
}
