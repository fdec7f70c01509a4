import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

test("InputOf gives the types that the fixture states", () => {
  const options = "--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node --lib esnext".split(
    " ",
  );
  const { stdout, status } = spawnSync("node_modules/.bin/tsc", [...options, "test/template/input-of.fixture.ts"], {
    encoding: "utf8",
  });
  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
});
