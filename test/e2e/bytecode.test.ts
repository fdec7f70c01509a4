import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/processes.js";
import { scratchDir } from "../support/rig.js";

/** Copies the loader to a folder of its own. `run` runs a bundle there that prints the word. */
function install() {
  const cwd = scratchDir();
  const built = join(cwd, "built");
  mkdirSync(built);
  copyFileSync(join(ROOT, "dist/src/cli/bundle/load.js"), join(cwd, "load.mjs"));
  function run(word: string) {
    writeFileSync(join(built, "commands.js"), `(() => ({ main: () => process.stdout.write("${word}") }))`);
    const script = 'import("./load.mjs").then(({ runBundle }) => runBundle("ask"))';
    return execFileSync(process.execPath, ["-e", script], { cwd, encoding: "utf8" });
  }
  return { built, run };
}

test("a bundle that was copied over one of the same length does not run the old one's bytecode", () => {
  const { run } = install();
  expect([run("old"), run("new")]).toEqual(["old", "new"]);
});

test("a command runs although its stored bytecode cannot be read, and leaves no draft behind", () => {
  const { built, run } = install();
  run("once");
  const files = readdirSync(built);
  const cache = join(built, String(files.find((name) => name.endsWith(".cache"))));
  // Unlike another user's private file, a folder cannot be read even by root.
  rmSync(cache);
  mkdirSync(cache);
  expect(run("once")).toBe("once");
  expect(readdirSync(built)).toEqual(files);
});
