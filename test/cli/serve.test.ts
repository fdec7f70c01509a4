import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { servicesOf } from "../../src/cli/serve/from-options.js";
import { makeRunners } from "../../src/cli/serve/make-runners.js";
import { startNetwork } from "../../src/testing/index.js";
import { COMMAND, Programs, ROOT } from "../support/processes.js";
import { scratchDir } from "../support/rig.js";

function startPrograms() {
  const programs = new Programs();
  onTestFinished(() => programs.close());
  return programs;
}

test("one line sells a command in the sandbox", async () => {
  const args = ["serve", "--name", "shout", "--exec", "tr a-z A-Z", "--price", "5000", "--sandbox", "--json"];
  const program = startPrograms().spawn(COMMAND, args);
  expect(JSON.parse(await program.line('"result"')).result).toMatch(/^[A-Z ,]+$/);
  await program.line("Paid 5000 msats");
  expect((await program.end()).code).toBe(0);
});

test("the sandbox guesses no file, and says how to send one", async () => {
  const args = ["serve", "--name", "count", "--exec", "wc -c {{file:log}}", "--sandbox"];
  const program = startPrograms().spawn(COMMAND, args);
  await program.line("Ready.");
  expect(await program.line("openagents ask")).toContain("ask count --file log=PATH --no-encrypt");
  expect(program.lines.join()).not.toContain("failed");
});

test("with no POOL_ADDRESS, a config's services get a pool of their own", async () => {
  const { relay, client, nwc, close } = await startNetwork();
  onTestFinished(close);
  const api = createServer((request, response) => response.end(request.headers.authorization)).listen(0, "127.0.0.1");
  onTestFinished(() => void api.close());
  await once(api, "listening");
  const programs = startPrograms();
  const cwd = programs.dir();
  const services = [
    { runner: "search", price: 1000 },
    { name: "voice", exec: "printenv VOICE", env: ["VOICE"] },
    { name: "api", http: `http://127.0.0.1:${api.address().port}`, headers: { Authorization: "Bearer $API_KEY" } },
    { mcp: ["node", join(ROOT, "test/runners/serve/mcp-server.js"), "2"], tools: ["echo"] },
  ];
  writeFileSync(join(cwd, "services.json"), `\ufeff// Mine\r\n${JSON.stringify({ services })}`);
  writeFileSync(join(cwd, ".env"), `VOICE=low\nAPI_KEY=k\nNWC="${nwc("provider")}"`);
  // A node that fell back to the public pool would stop at this port, before it dialled.
  const env = { POOL_ADDRESS: "", POOL_PORT: "never read", NOSTR_RELAYS: relay.url };
  const program = programs.spawn(COMMAND, ["serve", "--config", "services.json"], env, cwd);
  await program.line("Serving ");
  await expect.poll(async () => (await client.actions()).length).toBe(4);

  const ask = async (name) => (await (await client.call(await client.find(name), { text: "hi" })).result()).content;
  expect(await Promise.all(["voice", "api", "echo"].map(ask))).toEqual(["low\n", "Bearer k", "hi"]);
  expect((await client.find("search")).meta.prices).toMatchObject([{ amount: 1000 }]);
  expect((await program.end()).code).toBe(0);
});

test.each(["SIGKILL", "SIGHUP"])("a program's process group dies with a node that gets %s", async (signal) => {
  const programs = startPrograms();
  const script = join(programs.dir(), "node.ts");
  writeFileSync(
    script,
    `import("${join(ROOT, "runners/serve/program.ts")}").then(({ startProgram }) =>
      startProgram("sh", ["-c", "sleep 60 & echo $!; wait"], {}).stdout.pipe(process.stdout));`,
  );
  const node = programs.spawn(script);
  const stat = `/proc/${await node.line(/^\d+$/)}/stat`;
  await node.end(signal);
  await expect.poll(() => !existsSync(stat) || / Z /.test(readFileSync(stat, "utf8"))).toBe(true);
});

test("importing the package exports the author's variables, and no setting that may hold a secret", async () => {
  const programs = startPrograms();
  const cwd = programs.dir();
  const documented = readFileSync(join(ROOT, "docs/reference/settings.md"), "utf8").match(/(?<=`)[A-Z_]{3,}(?=`)/g);
  const secrets = documented.filter((name) => /(KEY|TOKEN|NWC|URL|ENDPOINTS|SERVICE|SERVERS|RELAYS)$/.test(name));
  writeFileSync(
    join(cwd, ".env"),
    [...secrets, "nwc", "TOOL_PORT", "MY_KEY"].map((name) => `${name}=saved`).join("\n"),
  );
  const list = 'Object.keys(process.env).filter((name) => process.env[name] === "saved")';
  writeFileSync(join(cwd, "main.mjs"), `import "${join(ROOT, "dist/src/index.js")}"; console.log(String(${list}));`);
  expect(await programs.spawn(join(cwd, "main.mjs"), [], {}, cwd).line("MY_KEY")).toBe("TOOL_PORT,MY_KEY");
});

test.each([
  [[], {}, "Say what to serve"],
  [["fed"], {}, '"feed"'],
  [["feed"], { name: "x" }, "--name goes only with --exec or --http"],
  [[], { exec: "cat" }, "Give the service a name"],
  [[], { exec: "cat", name: "a", input: ["n:integer=many"] }, "the default is no integer"],
  [[], { exec: "cat", name: "a", env: ["NWC"] }, "never passed on"],
  [[], { exec: "cat", name: "a", env: ["nwc"] }, "never passed on"],
  [[], { http: "http://127.0.0.1:1", name: "a", header: ["X-Key: $nwc"] }, "never passed on"],
  [[], { exec: "cat", name: "a", env: ["MODEL_URL"] }, "never passed on"],
  [[], { exec: "cat", name: "a", env: ["TOOL_PORT"] }, "TOOL_PORT is not set"],
  [[], { http: "http://127.0.0.1:1", name: "a", header: ["X-Key: $MISSING"] }, "MISSING is not set"],
  [[], { http: "127.0.0.1:1", name: "a" }, "must start with http"],
  [[], { config: "nowhere.json" }, "nowhere.json cannot be read"],
])("serve %j %j says: %s", async (ready, options, reason) => {
  await expect(async () => makeRunners(servicesOf(ready, options)[0], { NWC: "secret" })).rejects.toThrow(reason);
});

test("a misspelt field of a config is named", () => {
  const config = join(scratchDir(), "services.json");
  writeFileSync(config, Buffer.from('\ufeff[{ "name": "a", "exec": "cat", "prise": 5 }]', "utf16le"));
  expect(() => servicesOf([], { config })).toThrow(/service 1: .*"prise"/);
});
