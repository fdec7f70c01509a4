import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, posix, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

/** A folder of src/ imports only from the rows above its own, or from a folder to its left. */
const ORDER = [
  ["base"],
  ["nostr", "template", "rpc"],
  ["nip90", "relay-client", "relay-server"],
  ["store", "outbox", "wallet"],
  ["client", "pool"],
  ["dashboard", "node"],
  ["agent", "mcp"],
  ["testing", "cli"],
  ["index.ts"],
].flat();

const ROOT = fileURLToPath(new URL("..", import.meta.url));

interface Source {
  path: string;
  text: string;
}

function sourcesIn(folder: string) {
  if (!existsSync(join(ROOT, folder))) return [];
  const names = readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" });
  return names.map((name) => `${folder}/${name.replaceAll(sep, "/")}`).filter((path) => /\.[cm]?[jt]sx?$/.test(path));
}

/** The files that a source imports by a relative path, in any form, from the root. */
function importsOf({ path, text }: Source) {
  const found = text.matchAll(/\b(?:from|import|require)\s*\(?\s*["'`](\.\.?\/[^"'`]*)["'`]/g);
  return [...found].map(([, specifier = ""]) => posix.join(posix.dirname(path), specifier).replace(/\.js$/, ".ts"));
}

function rankOf(path: string) {
  const [top, folder = ""] = path.split("/");
  return top === "src" ? ORDER.indexOf(folder) : -1;
}

function faultsOf(source: Source) {
  const { path, text } = source;
  const inLibrary = path.startsWith("src/");
  const faults: string[] = [];
  if (inLibrary && rankOf(path) < 0) faults.push("is in no row of the table");
  for (const target of importsOf(source)) {
    if (inLibrary && rankOf(target) > rankOf(path)) faults.push(`imports ${target}, which comes after it`);
    if (!inLibrary && target.startsWith("src/")) faults.push(`imports ${target}, not the package by its name`);
  }
  if (/\bprocess\.env\b/.test(text) && !path.startsWith("src/base/settings")) faults.push("reads process.env");
  return faults.map((fault) => `${path} ${fault}`);
}

test("the source keeps to its layout", () => {
  const paths = [...sourcesIn("src"), ...sourcesIn("runners"), "myNode.ts"].filter((path) =>
    existsSync(join(ROOT, path)),
  );
  expect(paths).toContain("src/base/clock.ts");
  expect(paths.flatMap((path) => faultsOf({ path, text: readFileSync(join(ROOT, path), "utf8") }))).toEqual([]);
});

test.each([
  ["src/base/a.ts", 'import type { A } from "../nostr/a.js";', "comes after"],
  ["src/client/deep/a.ts", 'export * from "../../pool/a.js";', "comes after"],
  ["src/pool/a.ts", 'await import("../node/a.js");', "comes after"],
  ["src/cli/a.ts", 'import "../index.js";', "comes after"],
  ["src/misc/a.ts", "", "no row"],
  ["runners/a.ts", 'import { a } from "../src/index.js";', "by its name"],
  ["myNode.ts", 'import { a } from "./src/node/a.js";', "by its name"],
  ["src/cli/a.ts", "process.env.HOME;", "process.env"],
])("%s may not hold `%s`", (path, text, fault) => {
  expect(faultsOf({ path, text })).toEqual([expect.stringContaining(fault)]);
});
