import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Node } from "ts-morph";
import { expect, test } from "vitest";
import { ROOT } from "../support/processes.js";
import { commentOf, readPublicApi } from "./declarations.js";
import { referencePages } from "./reference.js";

const REFERENCE = join(ROOT, "docs/reference/api");
const { entryPoints, supporting } = readPublicApi();
const exported = entryPoints.flatMap(({ exports }) => exports);

// The reference is the snapshot: any change to a public declaration shows as a change to these pages.
test("the API reference is what the declarations say (`npm run reference` updates it)", async () => {
  const pages = referencePages(entryPoints, supporting);
  for (const [name, text] of pages) await expect(text).toMatchFileSnapshot(join(REFERENCE, name));
  expect(readdirSync(REFERENCE).filter((name) => !pages.has(name))).toEqual([]);
});

test("no public declaration leads to a generated gRPC type or to the store", () => {
  const internal = [...exported, ...supporting].filter(({ file }) => /\/(rpc\/generated|store\/drivers)\//.test(file));
  expect(supporting.length).toBeGreaterThan(0);
  expect(internal.map(({ name, file }) => `${name} in ${file}`)).toEqual([]);
});

test("each export has a doc comment, and each class and function has an example", () => {
  const lacking = exported.filter((declared) => {
    const callable = declared.nodes.some((node) => Node.isClassDeclaration(node) || Node.isFunctionDeclaration(node));
    return declared.file.startsWith("dist/") && !commentOf(declared).match(callable ? /```ts/ : /\w/);
  });
  expect(lacking.map(({ name, file }) => `${name} in ${file}`)).toEqual([]);
});
