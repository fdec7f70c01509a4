import { spawnSync } from "node:child_process";
import { ROOT } from "./processes.js";

/**
 * Builds dist/, which the tests that spawn programs run. TEST_BUILD=skip leaves it as it is, and TEST_BUILD=lenient
 * goes on after type errors, since tsc emits in spite of them.
 */
export function setup() {
  const mode = process.env.TEST_BUILD || "strict";
  if (!["strict", "lenient", "skip"].includes(mode)) {
    throw new Error(`TEST_BUILD is "${mode}". It must be strict, lenient or skip.`);
  }
  if (mode === "skip") return;
  const { status, stdout, stderr } = spawnSync("npm run -s build", { cwd: ROOT, shell: true, encoding: "utf8" });
  if (status === 0 || mode === "lenient") return;
  throw new Error(`The build failed. TEST_BUILD=lenient or TEST_BUILD=skip runs the tests anyway.\n${stdout}${stderr}`);
}
