import { type Logger, silentLogger } from "../base/logger.js";
import type { CommonOptions } from "./command.js";
import { escapeCharacter } from "./format.js";

/** Prints to stdout: the value on one line with `--json`, and otherwise the text. */
export function printResult({ json }: CommonOptions, value: unknown, text: string): void {
  print(process.stdout, json ? JSON.stringify(value) : text);
}

/** Prints to stderr, so that a pipe gets the result alone. */
export function printProgress(text: string): void {
  print(process.stderr, text);
}

/** A customer's logger: it prints the sentence of each warning or error, in line with the command's progress. */
export const warningPrinter: Logger = {
  ...silentLogger,
  warn: printSentence,
  error: printSentence,
  child: () => warningPrinter,
};

function printSentence(fields: object | string, message = ""): void {
  printProgress(typeof fields === "string" ? fields : message);
}

/** Escapes control characters on a terminal, which would act on them: much of what is printed comes from strangers. */
function print(stream: NodeJS.WriteStream, text: string): void {
  const shown = stream.isTTY ? text.replace(/(?![\n\t]|\r\n)\p{Cc}/gu, escapeCharacter) : text;
  stream.write(`${shown}\n`);
}
