import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

const FOLDER = new URL("../../src/nip90/", import.meta.url);

/** What nip90/ may import at run time. Of base/clock.ts it may take only the units and `toSeconds`. */
const PURE_MODULES =
  /^(\.\/|\.\.\/base\/(errors|json|limits|pattern|settings\/formats)\.js|\.\.\/(nostr\/event(-json)?|files\/link)\.js|nostr-tools\/pure)/;
const CLOCK_UNITS = /^\{[\s,]*(?:(?:SECOND|MINUTE|HOUR|DAY|toSeconds)[\s,]*)+\}$/;
const IMPURE_GLOBALS =
  /\b(?:Date|performance|process|console|crypto|globalThis)[.(]\w*|\b(?:fetch|import|setTimeout|setInterval)\(|Math\.random/g;

function impurities(source: string) {
  const code = source.replace(/\/\*.*?\*\/|\/\/ [^\n]*/gs, "");
  const imports = [...code.matchAll(/^import (?!type )(.+?) from "(.+?)"/gms)]
    .filter(([, names, from]) => !(from === "../base/clock.js" ? CLOCK_UNITS.test(names) : PURE_MODULES.test(from)))
    .map(([, , from]) => from);
  return [...imports, ...(code.match(IMPURE_GLOBALS) ?? [])];
}

test.each(readdirSync(FOLDER))("nip90/%s does no I/O and reads no clock", (file) => {
  expect(impurities(readFileSync(new URL(file, FOLDER), "utf8"))).toEqual([]);
});

test("the check finds a clock, a file and a timer", () => {
  const source = `import { SECOND, systemClock } from "../base/clock.js";\nimport fs from "node:fs";\nsetTimeout(Date.now);`;
  expect(impurities(source)).toEqual(["../base/clock.js", "node:fs", "setTimeout(", "Date.now"]);
});
