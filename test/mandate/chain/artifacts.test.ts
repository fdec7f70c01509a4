import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { BUILDS, compile } from "./artifacts.js";

test.for(BUILDS)("the artefacts in $folder are what its sources compile to", { timeout: 180_000 }, (build) => {
  const shipped = readFileSync(`${build.folder}/artifacts.ts`, "utf8");
  expect(shipped, "Run `npx tsx test/mandate/chain/artifacts.ts`.").toBe(compile(build));
});
