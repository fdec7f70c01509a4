import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { BUILDS, headerOf } from "./artifacts.js";

test.for(BUILDS)("the artefacts in $folder were built from its sources", (build) => {
  const [header, ...body] = readFileSync(`${build.folder}/artifacts.ts`, "utf8").split("\n");
  expect(header, "Run `npx tsx test/mandate/chain/artifacts.ts`.").toBe(headerOf(build, body.join("\n")));
});
