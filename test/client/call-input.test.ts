import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

test("a call takes the inputs that the fixture gives it, and no others", () => {
  const options = "--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node --lib esnext".split(
    " ",
  );
  const tsc = spawnSync("node_modules/.bin/tsc", [...options, "test/client/call-input.fixture.ts"]);
  expect([String(tsc.stdout), tsc.status]).toEqual(["", 0]);
});
