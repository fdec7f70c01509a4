import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { examplesIn } from "./support/markdown.js";
import { ROOT } from "./support/processes.js";

function filesIn(folder: string, ending: string) {
  const names = readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" });
  return names.filter((name) => name.endsWith(ending)).map((name) => join(folder, name));
}

function read(path: string) {
  return readFileSync(join(ROOT, path), "utf8");
}

const PAGES = ["README.md", ...filesIn("docs", ".md")];

/** What tsc says of each example, as a module of a project that has the package. It names the page and its line. */
function typeErrorsOf(examples: { page: string; line: number; code: string }[]) {
  // Inside the package, its own name leads to the built types.
  const folder = mkdtempSync(join(ROOT, "dist", "examples-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const { page, line, code } of examples) {
    writeFileSync(join(folder, `${page.replace(/[\\/]/g, "-")}.${line}.ts`), "\n".repeat(line - 1) + code);
  }
  const compilerOptions = { module: "nodenext", types: ["node"], strict: true, skipLibCheck: true, noEmit: true };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
  const { stdout, stderr } = spawnSync(process.execPath, [tsc, "--pretty", "false"], { cwd: folder, encoding: "utf8" });
  return (stdout + stderr).split("\n").filter(Boolean);
}

test("the examples in the docs type-check against the built package", () => {
  const examples = PAGES.flatMap((page) => examplesIn(page).map((example) => ({ page, ...example })));
  const wrong = { page: "wrong.md", line: 7, code: 'import { JobError } from "openagents-node"; new JobError(1);' };
  expect(examples.map(({ page }) => page)).toContain("README.md");
  expect(typeErrorsOf([...examples, wrong]).filter((line) => !line.startsWith(" "))).toEqual([
    expect.stringMatching(/^wrong\.md\.7\.ts\(7,/),
  ]);
});

test("the docs link only to files that exist", () => {
  const targets = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\(([\w./-]+)(?:#[^)]*)?\)/g)].map(([, target = ""]) => join(dirname(page), target)),
  );
  expect(targets).toContain(join("docs", "guides", "runners.md"));
  expect(targets.filter((target) => !existsSync(join(ROOT, target)))).toEqual([]);
});

test("the README lists every page", () => {
  const readme = read("README.md");
  const pages = filesIn("docs", ".md").filter((page) => !/reference\/api\/(?!README)/.test(page));
  expect(pages.filter((page) => !readme.includes(`(${page})`))).toEqual([]);
});

test(".env.example names every setting that the source reads", () => {
  const sources = [...filesIn("src", ".ts"), ...filesIn("runners", ".ts")].map(read).join("\n");
  const names = new Set([...sources.matchAll(/\bsetting\(\s*\w+,\s*"(\w+)"/g)].map(([, name]) => name));
  const example = read(".env.example");
  expect(names).toContain("POOL_ADDRESS");
  expect([...names].filter((name) => !example.includes(`# ${name}=`))).toEqual([]);
});
