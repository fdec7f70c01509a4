import { askCommand } from "../ask.js";
import { claimCommand } from "../claim.js";
import { discoverCommand } from "../discover.js";
import { resultCommand } from "../result.js";
import { runProgram } from "../run-program.js";

/** What the bundle runs. Its commands are those of `BUNDLED_COMMANDS`. */
export function main(): Promise<void> {
  return runProgram([askCommand(), resultCommand(), claimCommand(), discoverCommand()]);
}
