import type { Command } from "commander";
import { type CommonOptions, command } from "./command.js";
import type { LabelledCheckResult } from "./doctor/check-result.js";
import { escapeLine } from "./format.js";
import { printProgress, printResult } from "./output.js";

export function doctorCommand(): Command {
  return command(
    "doctor",
    "Check the settings, relays, pool, wallet, clock and signatures, and say how to fix what is wrong",
    "openagents doctor",
  ).action(async (options: CommonOptions) => {
    const { runChecks } = await import("./doctor/run-checks.js");
    printProgress("Checking. What does not answer gets 10 seconds.");
    const results = await runChecks();
    printResult(options, results, results.map(describe).join("\n"));
    if (results.some(({ level }) => level === "fail")) process.exitCode = 1;
  });
}

function describe({ level, subject, text }: LabelledCheckResult): string {
  return `${level.padEnd(6)}${subject.padEnd(12)}${escapeLine(text)}`;
}
