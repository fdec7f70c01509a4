import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import type { Command } from "commander";
import { messageOf, SetupError } from "../base/errors.js";
import { type CommonOptions, command } from "./command.js";
import { printResult } from "./output.js";

/** Matches a name that is valid for a folder, an npm package and a runner alike. */
const NAME = /^(?=.{1,64}$)[a-z][a-z0-9]*(-[a-z0-9]+)*$/;
const PLACEHOLDER = "my-runner";
/** The files of the runner's template that an agent's project has too. */
const SHARED_FILES = ["_gitignore", "tsconfig.json"];
const VENDOR = "vendor/openagents-node";

export function newCommand(): Command {
  return command("new", "Write a project with a runner or an agent, and its test", "openagents new word-count")
    .argument("<name>", "the name of the runner or agent, and of the new folder")
    .option("--agent", "write an agent in place of a runner")
    .action(create);
}

function create(name: string, options: CommonOptions & { agent?: boolean }): void {
  if (!NAME.test(name) || name === "openagents-node") {
    const rule = "a name of your own: up to 64 lower-case letters, digits and single hyphens, as in word-count";
    throw new SetupError(`A project cannot be named ${JSON.stringify(name)}. Use ${rule}.`);
  }
  const folder = resolve(name);
  if (existsSync(folder)) throw new SetupError(`${folder} exists already. Choose another name, or move it away.`);
  const root = dirname(createRequire(import.meta.url).resolve("openagents-node/package.json"));
  try {
    mkdirSync(folder);
  } catch (cause) {
    throw new SetupError(`Cannot make ${folder}: ${messageOf(cause)}.`, { cause });
  }
  try {
    const starter = join(root, "templates/starter");
    if (options.agent) writeStarter(starter, folder, name, SHARED_FILES);
    writeStarter(options.agent ? join(root, "templates/agent") : starter, folder, name);
    vendor(root, join(folder, VENDOR));
  } catch (cause) {
    rmSync(folder, { recursive: true, force: true });
    throw new SetupError(`Cannot write ${folder}: ${messageOf(cause)}.`, { cause });
  }
  printResult(options, { folder }, `Wrote ${folder}. Next:\n\n  cd ${name}\n  npm install\n  npm test\n  npm start`);
}

function writeStarter(starter: string, folder: string, name: string, files = readdirSync(starter)): void {
  for (const file of files) {
    const text = readFileSync(join(starter, file), "utf8").replaceAll(PLACEHOLDER, name);
    // npm leaves `.gitignore` out of a package, so the template calls it `_gitignore`.
    writeFileSync(join(folder, file.replace(/^_/, ".")), text);
  }
}

/**
 * Copies this package into the new project, since it is not on a registry. The copy is already built, so it needs no
 * scripts and no development dependencies.
 */
function vendor(root: string, target: string): void {
  const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const paths = [...manifest.files, "LICENSE"].filter((path) => !path.startsWith("!"));
  for (const path of paths) cpSync(join(root, path), join(target, path), { recursive: true });
  const built = { ...manifest, scripts: undefined, devDependencies: undefined };
  writeFileSync(join(target, "package.json"), `${JSON.stringify(built, null, 2)}\n`);
}
