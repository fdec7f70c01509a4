import { execFile } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { COMMAND, EXAMPLE_NODE, freePort, Programs, ROOT } from "../support/processes.js";

const EXAMPLE = join(ROOT, EXAMPLE_NODE);

function setUp() {
  const programs = new Programs();
  onTestFinished(() => programs.close());
  const [cwd, temporary] = [programs.dir(), programs.dir()];
  const start = (...args: string[]) => programs.spawn(COMMAND, ["sandbox", ...args], { TMPDIR: temporary }, cwd);
  const write = (name: string, text: string) => {
    writeFileSync(join(cwd, name), text);
    return name;
  };
  return { start, write, cwd, temporary };
}

/** Runs a printed command in a shell, where `npx openagents` stands for the built command. */
async function paste(command: string) {
  const script = `npx() { shift; "$0" "${join(ROOT, COMMAND)}" "$@"; }; ${command}`;
  return (await promisify(execFile)("sh", ["-c", script, process.execPath], { env: { PATH: process.env.PATH } }))
    .stdout;
}

test("two run side by side, print a command that works, and leave nothing after Ctrl-C", async () => {
  const { start, cwd, temporary } = setUp();
  const [plain, json] = [start(EXAMPLE), start(EXAMPLE, "--json")];
  const command = await plain.line(/^npx openagents ask my-new-action /);
  const result = await plain.line(/^Result: .*"keywords":\["jobs"/);
  expect(`Result: ${await paste(command)}`).toBe(`${result}\n`);
  await json.line("Ready.");

  const exits = await Promise.all([plain.end("SIGINT"), json.end("SIGTERM")]);
  expect(exits.map(({ code }) => code)).toEqual([0, 0]);
  expect(json.stdout.map((line) => `Result: ${JSON.parse(line).result}`)).toEqual([result]);
  expect([...readdirSync(cwd), ...readdirSync(temporary)]).toEqual([]);
});

test("the node gets its own settings from .env, but no pool, relay or wallet, and ends with a killed sandbox", async () => {
  const { start, write } = setUp();
  const port = await freePort();
  const outward = [
    `POOL_PORT=${port}`,
    "pool_ssl=true",
    `NOSTR_RELAYS=ws://127.0.0.1:${port}`,
    "NWC=x",
    "PRICE_MSATS=5",
  ];
  write(".env", [...outward, "DATA_DIR=mine", "NODE_TOKEN=bad", "DATABASE_URL=bad", "MODEL_KEY=passes"].join("\r\n"));
  const script = write(
    "node.mjs",
    `import { defineRunner, NodeConfig, OpenAgentsNode } from "${pathToFileURL(join(ROOT, "dist/src/index.js"))}";
    const node = new OpenAgentsNode(new NodeConfig({ meta: { name: "N", description: "D", version: "1" } }));
    const sockets = { in: { text: { type: "string", examples: [\`it's "$5"!\`] }, n: { type: "integer", required: true } } };
    const run = ({ input }) => [input.text, input.n, process.env.MODEL_KEY, process.env.NWC].join();
    node.registerRunner(defineRunner({ name: "echo", sockets, run }));
    await node.start();`,
  );
  const sandbox = start(script);
  expect(await paste(await sandbox.line(/^npx /))).toBe(`it's "$5"!,1,passes,\n`);
  // The node shares its stderr, so this resolves only when both have ended.
  expect(await sandbox.end("SIGKILL")).toMatchObject({ signal: "SIGKILL" });
});

test("--paid sells the sample for play money, and prints a command that pays too", async () => {
  const { start, cwd } = setUp();
  const sandbox = start(EXAMPLE, "--paid");
  await Promise.all([sandbox.line("PLAY MONEY"), sandbox.line("Paid 21000 msats of play money.")]);
  const command = await sandbox.line(/^NWC=.* npx openagents ask /);
  expect(JSON.parse(await paste(`${command} --json`))).toMatchObject({ paid: 21_000 });
  const journal = join(/DATA_DIR=(\S+)/.exec(command)?.[1] as string, "payments.jsonl");
  expect(readFileSync(journal, "utf8")).toContain('"state":"paid"');
  await expect(paste(`${command} --budget 20000`)).rejects.toThrow("asks 21000 msats");
  await expect(paste(command.replace(/^\S+/, ""))).rejects.toThrow("--budget needs a wallet");
  expect(await sandbox.end("SIGINT")).toMatchObject({ code: 0 });
  expect(readdirSync(cwd)).toEqual([]);
});

test("a node that is missing or crashes ends it with a failure", async () => {
  const { start, write, temporary } = setUp();
  const [missing, crashing] = [start("nothing.js"), start(write("crash.mjs", 'throw new Error("broken runner");'))];
  await Promise.all([missing.line("There is no file nothing.js"), crashing.line("crash.mjs ended with code 1")]);
  expect([(await missing.exited).code, (await crashing.exited).code]).toEqual([1, 1]);
  expect(readdirSync(temporary)).toEqual([]);
});
