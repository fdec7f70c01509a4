import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, posix, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

/**
 * The parts of each folder, in import order: a part imports only from those before it. `*` stands for the files at the
 * top of the folder.
 */
const ORDER: Record<string, string> = {
  src: `base model nostr files template rpc nip90 relay-client relay-server store outbox wallet evm client mcp contextvm
    pool ui dashboard storefront node mandate agent testing cli *`,
  "src/pool": "allow-list routing jobs storage files intake contextvm payments sub-jobs nodes connector admin grpc *",
  "src/node": "pool context runner worker *",
  "src/store": "drivers tables migrations * tools",
  "src/agent": "core store nostr engine actions signals social *",
};

/** Imports that the order would allow, but that must not exist. An agent runs without a pool. */
const FORBIDDEN = [
  ["src/agent/", "src/pool/"],
  ["src/mandate/", "src/pool/"],
];

/** Settings are read in one place. The other file picks the variables that a served program inherits. */
const MAY_READ_ENVIRONMENT = ["src/base/settings", "runners/serve/program.ts"];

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

/** The place of a file among the parts of a folder, or -1 if its part is not listed. */
function rankIn(folder: string, path: string) {
  const [part = "", below] = path.slice(folder.length + 1).split("/");
  return (ORDER[folder] ?? "").split(/\s+/).indexOf(below ? part : "*");
}

function faultsOf(source: Source) {
  const { path, text } = source;
  const folders = Object.keys(ORDER).filter((folder) => path.startsWith(`${folder}/`));
  const faults = folders.filter((folder) => rankIn(folder, path) < 0).map((folder) => `is in no row of ${folder}`);
  for (const target of importsOf(source)) {
    const later = (folder: string) => target.startsWith(`${folder}/`) && rankIn(folder, target) > rankIn(folder, path);
    if (folders.some(later)) faults.push(`imports ${target}, which comes after it`);
    if (FORBIDDEN.some(([from = "", to = ""]) => path.startsWith(from) && target.startsWith(to)))
      faults.push(`imports ${target}, which is forbidden`);
    if (folders.length === 0 && target.startsWith("src/"))
      faults.push(`imports ${target}, not the package by its name`);
  }
  if (/\bprocess\.env\b/.test(text) && !MAY_READ_ENVIRONMENT.some((start) => path.startsWith(start)))
    faults.push("reads process.env");
  return faults.map((fault) => `${path} ${fault}`);
}

/** Each import cycle, as the files along it. Imports of types count. */
function cyclesIn(sources: Source[]) {
  const withoutEnding = (path: string) => path.replace(/\.tsx?$/, "");
  const imports = new Map(sources.map((source) => [withoutEnding(source.path), importsOf(source).map(withoutEnding)]));
  const visited = new Set<string>();
  const visit = (path: string, trail: string[]): string[] => {
    if (trail.includes(path)) return [[...trail.slice(trail.indexOf(path)), path].join(" → ")];
    if (visited.has(path)) return [];
    visited.add(path);
    return (imports.get(path) ?? []).flatMap((target) => visit(target, [...trail, path]));
  };
  return [...imports.keys()].flatMap((path) => visit(path, []));
}

/** The names that more than one file exports for a class or a type. */
function namesDeclaredTwice(sources: Source[]) {
  const names = sources.flatMap(({ text }) =>
    [...text.matchAll(/^export (?:abstract )?(?:class|interface|type) (\w+)/gm)].map(([, name]) => name),
  );
  return [...new Set(names.filter((name, index) => names.indexOf(name) !== index))];
}

const SOURCES = [...sourcesIn("src"), ...sourcesIn("runners"), "myNode.ts"]
  .filter((path) => !path.startsWith("src/rpc/generated/"))
  .map((path) => ({ path, text: readFileSync(join(ROOT, path), "utf8") }));

test("the source keeps to its layout", () => {
  expect(SOURCES.map(({ path }) => path)).toContain("src/base/clock.ts");
  expect(SOURCES.flatMap(faultsOf)).toEqual([]);
});

test("no files import each other in a cycle", () => {
  const cycle = [
    { path: "a.ts", text: 'import type { B } from "./b.js";' },
    { path: "b.tsx", text: 'import { a } from "./a.js";' },
  ];
  expect(cyclesIn([...SOURCES, ...cycle])).toEqual(["a → b → a"]);
});

test("no two exported classes or types have one name", () => {
  // `Job` is public twice: the type of what a runner is given, and the client's class for what a customer waits for.
  expect(namesDeclaredTwice([...SOURCES, { path: "a.ts", text: "export class Mutex {}" }])).toEqual(["Job", "Mutex"]);
});

test.each([
  ["src/base/a.ts", 'import type { A } from "../nostr/a.js";', "comes after"],
  ["src/client/deep/a.ts", 'export * from "../../pool/a.js";', "comes after"],
  ["src/pool/a.ts", 'await import("../node/a.js");', "comes after"],
  ["src/cli/a.ts", 'import "../index.js";', "comes after"],
  ["src/pool/jobs/a.ts", 'import type { A } from "../nodes/a.js";', "comes after"],
  ["src/pool/grpc/a.ts", 'import type { Pool } from "../pool.js";', "comes after"],
  ["src/agent/core/a.ts", 'import { a } from "../../pool/jobs/a.js";', "forbidden"],
  ["src/pool/misc/a.ts", "", "no row"],
  ["src/misc/a.ts", "", "no row"],
  ["runners/a.ts", 'import { a } from "../src/index.js";', "by its name"],
  ["myNode.ts", 'import { a } from "./src/node/a.js";', "by its name"],
  ["src/cli/a.ts", "process.env.HOME;", "process.env"],
])("%s may not hold `%s`", (path, text, fault) => {
  expect(faultsOf({ path, text })).toEqual([expect.stringContaining(fault)]);
});
