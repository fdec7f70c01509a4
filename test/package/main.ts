// Follows the README as a newcomer would, outside the checkout, with the last commit. It needs the npm registry.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { startRelay } from "../../src/relay-server/server.js";
import { examplesIn } from "../support/markdown.js";
import { COMMAND, Program, Programs, ROOT } from "../support/processes.js";
import { followTutorial } from "./tutorial.js";

// The limits of a production install. The size is the sum of the files' sizes, which no file system changes.
const MAX_MEGABYTES = 95;
const MAX_PACKAGES = 185;

const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const shout = examplesIn("README.md")[0]?.code ?? assert.fail("The README has no example.");
// Under `npm run`, the PATH leads to the checkout's own tools. And npx must never fetch a stranger's `openagents`.
const PATH = process.env.PATH?.split(":")
  .filter((folder) => !folder.includes("node_modules"))
  .join(":");
const env = { ...process.env, PATH, npm_config_yes: "false", npm_config_audit: "false" };
const programs = new Programs();

async function run(cwd: string, command: string, ...args: string[]) {
  const { stdout } = await promisify(execFile)(command, args, { cwd, env }).catch((error) =>
    assert.fail(`${error.message}\n${error.stdout}`),
  );
  return stdout.trim();
}

/** Runs `npm start`, then the command that it prints, then presses Ctrl-C. Returns what that command printed. */
async function startAndAsk(clone: string) {
  const start = new Program(spawn("npm", ["start"], { cwd: clone, env, detached: true }));
  const group = -(start.child.pid as number);
  try {
    const result = await start.line(/^Result: /, 0, 10 * 60_000);
    const answer = await run(clone, "sh", "-c", await start.line(/^npx openagents ask /));
    assert.equal(`Result: ${answer}`, result);
    return answer;
  } finally {
    if (start.running) process.kill(group, "SIGINT");
    // Its output closes only once every process that shares it has ended.
    await start.exited;
  }
}

async function checkClone(clone: string) {
  assert.match(await startAndAsk(clone), /"keywords":\["/);
  assert.equal(await run(clone, "git", "status", "--porcelain"), "");
  writeFileSync(join(clone, "myNode.ts"), shout);
  assert.match(await startAndAsk(clone), /^[A-Z ,]+$/);
}

/** `openagents new`, and then what it says to do next. */
async function checkStarter(installation: string) {
  const parent = programs.dir();
  await run(parent, "node", join(installation, COMMAND), "new", "word-count");
  const project = join(parent, "word-count");
  await run(project, "npm", "install");
  assert.match(await run(project, "npm", "test"), /pass 2/);
  assert.equal(await startAndAsk(project), '{"words":4}');
}

/** Installs the package alone, as a user's deployment would, and holds it to the limits. */
async function checkInstallSize(tarball: string) {
  const project = programs.dir();
  writeFileSync(join(project, "package.json"), "{}");
  await run(project, "npm", "install", "--omit=dev", tarball);
  const { packages } = JSON.parse(readFileSync(join(project, "node_modules/.package-lock.json"), "utf8"));
  const count = Object.keys(packages).length;
  const files = readdirSync(join(project, "node_modules"), { recursive: true, withFileTypes: true });
  const sizes = files.filter((file) => file.isFile()).map((file) => statSync(join(file.parentPath, file.name)).size);
  const megabytes = sizes.reduce((sum, size) => sum + size) / 1e6;
  console.log(`It installs ${count} packages, of ${megabytes.toFixed(1)} MB`);
  assert.ok(count <= MAX_PACKAGES, `An install may have ${MAX_PACKAGES} packages.`);
  assert.ok(megabytes <= MAX_MEGABYTES, `An install may have ${MAX_MEGABYTES} MB. \`npm ls\` shows doubled packages.`);
}

async function checkInstalled(source: string) {
  const project = programs.dir();
  const { typescript, "@types/node": nodeTypes } = manifest.devDependencies;
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  await run(project, "npm", "install", source, `typescript@${typescript}`, `@types/node@${nodeTypes}`);

  const entries = Object.entries<string>(manifest.exports).filter(([, target]) => target.endsWith(".js"));
  const imports = entries.map(([subpath], at) => `export * as entry${at} from "${manifest.name}${subpath.slice(1)}";`);
  writeFileSync(join(project, "entries.ts"), `${imports.join("\n")}\n`);
  writeFileSync(join(project, "shout.ts"), shout);
  await run(project, "npx", "tsc", "--strict", "--module", "nodenext", "--types", "node", "shout.ts", "entries.ts");
  await run(project, "node", "entries.js");
  await run(project, "node", "-e", 'import("openagents-node/runners").then((all) => new all.KeywordsRunner())');

  const relay = await startRelay();
  try {
    const pool = await programs.pool(
      { NOSTR_RELAYS: relay.url, POOL_HTTP_PORT: "0" },
      join(project, "node_modules/.bin/openagents"),
    );
    const link = (await pool.line("The dashboard is at")).split(" ").at(-1);
    assert.equal((await fetch(new URL("main.js", link))).status, 200);
    await programs.node(pool.address, join(project, "shout.js"));
    assert.equal(await run(project, "npx", "openagents", "ask", "shout", "text=hello", "--relay", relay.url), "HELLO");
  } finally {
    await relay.close();
  }
  return join(project, "node_modules", manifest.name);
}

try {
  const clone = programs.dir();
  await run(ROOT, "git", "clone", ROOT, clone);
  console.log("npm start, in a fresh clone");
  await checkClone(clone);
  console.log("openagents new, from the clone");
  await checkStarter(clone);

  console.log("The package from npm pack");
  const packed = programs.dir();
  await run(clone, "npm", "pack", "--pack-destination", packed);
  const tarball = join(packed, ...readdirSync(packed));
  await checkInstallSize(tarball);
  const installed = await checkInstalled(tarball);
  console.log("openagents new, from that package");
  await checkStarter(installed);

  console.log("The package from a git URL");
  await checkInstalled(`git+${pathToFileURL(clone)}`);
  console.log("The tutorial");
  await followTutorial(clone, env);
  console.log("All passed.");
} finally {
  await programs.close();
}
