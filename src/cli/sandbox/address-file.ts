import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join, sep } from "node:path";
import { parseFields } from "../../base/json.js";

const FILE = "sandbox.json";

/** Notes a sandbox's relay in its data folder, so that the customer's commands can find it. */
export function writeSandboxAddress(dataDir: string, relay: string): void {
  writeFileSync(join(dataDir, FILE), JSON.stringify({ relay, pid: process.pid, cwd: process.cwd() }));
}

/** Returns a sandbox's relay, if the sandbox is running and was started in the current folder or one above it. */
export function readSandboxRelay(dataDir: string): string | undefined {
  const path = join(dataDir, FILE);
  const { relay, pid, cwd } = parseFields(existsSync(path) ? readFileSync(path, "utf8") : "");
  const inProject = (process.cwd() + sep).startsWith(`${cwd}${sep}`);
  return typeof relay === "string" && inProject && isRunning(Number(pid)) ? relay : undefined;
}

/** A sandbox that was killed leaves its folder behind. */
function isRunning(pid: number): boolean {
  try {
    // Signal 0 only tests that the process exists.
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
