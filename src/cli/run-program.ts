import { inspect } from "node:util";
import { Command } from "commander";
import { messageOf, SetupError } from "../base/errors.js";
import { CallError } from "../client/call-error.js";
import { MandateError, PolicyError } from "../mandate/errors.js";
import { printProgress } from "./output.js";

/** Runs the command that the process's arguments name. If it fails, prints why and exits with 1. */
export async function runProgram(commands: Command[]): Promise<void> {
  const program = new Command("openagents").description("Run, find and call NIP-90 jobs on Nostr");
  for (const command of commands) program.addCommand(command);

  // A reader such as `head` may close the pipe early, which is no error.
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
  // Nor is it one that progress cannot be written, as on a full disk.
  process.stderr.on("error", () => {});

  try {
    await program.parseAsync();
  } catch (error) {
    const explained = [SetupError, CallError, MandateError, PolicyError].some((type) => error instanceof type);
    printProgress(explained ? messageOf(error) : inspect(error));
    process.exit(1);
  }
}
