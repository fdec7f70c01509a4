import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readEnvironment } from "../../src/base/settings/environment.js";
import { Programs, ROOT } from "../support/processes.js";

function folderWith(dotEnv: string) {
  const programs = new Programs();
  onTestFinished(() => programs.close());
  const cwd = programs.dir();
  writeFileSync(join(cwd, ".env"), dotEnv);
  return { programs, cwd, read: () => readEnvironment(join(cwd, ".env")) };
}

test.each([
  ["POOL_ADRESS=embedded", "POOL_ADDRESS"],
  ["pool_adderss=embedded", "POOL_ADDRESS"],
  ["PRICE_SATS=5", "PRICE_MSATS"],
  ["NOSTR_RELAY=ws://127.0.0.1", "NOSTR_RELAYS"],
])("%s stops the start, and names %s", (line, meant) => {
  expect(folderWith(line).read).toThrow(`Did you mean ${meant}?`);
});

test.each(["POOL_SIZE=5", "POOL_URL=x", "PRICE_SATS=5\nPRICE_MSATS=5000", "POOL_ADRESS="])("%s is let be", (lines) => {
  expect(folderWith(lines).read).not.toThrow();
});

test("each setting that a typing error could hide is known", () => {
  const names = readFileSync(join(ROOT, ".env.example"), "utf8").match(/(?<=^# )(POOL|PRICE|NOSTR)_\w+(?==)/gm);
  for (const name of names)
    expect(folderWith(`${name}X=1`).read, "Add it to src/base/settings/names.ts").toThrow(`mean ${name}?`);
});

test("a program sees its own variables from its first line on, and none of our secrets", async () => {
  const { programs, cwd } = folderWith(
    "MY_KEY=a\nSET=file\nPOOL_SIZE=5\nNWC=b\nnode_token=c\nMODEL_API_KEY=d\nPOOL_ADMIN_TOKEN=e",
  );
  const script = `import "${join(ROOT, "dist/src/index.js")}"; console.log(JSON.stringify(process.env));`;
  writeFileSync(join(cwd, "node.mjs"), script);
  const program = programs.spawn(join(cwd, "node.mjs"), [], { SET: "outside" }, cwd);
  const { PATH, HOME, POOL_ADDRESS, ...seen } = JSON.parse(await program.line("{"));
  expect(seen).toEqual({ MY_KEY: "a", SET: "outside", POOL_SIZE: "5" });
});
