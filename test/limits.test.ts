import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { LIMITS } from "../src/base/limits.js";
import { DEFAULT_LIMITS } from "../src/relay-server/limits.js";

const UNITS: Record<string, number> = { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };
const TABLES: Record<string, object> = { pool: LIMITS, relay: DEFAULT_LIMITS };

const read = (path: string) => readFileSync(new URL(`../${path}`, import.meta.url), "utf8");
const rows = [...read("docs/reference/limits.md").matchAll(/^\|.+?\| ([^|]+) \|.+\| `(.+?)` \|$/gm)].map(
  ([, figure = "", name = ""]) => ({ figure, name }),
);

function stated(figure: string) {
  const [digits = "", unit = ""] = figure.split(" ");
  return Number(digits.replaceAll(",", "")) * (UNITS[unit] ?? 1);
}

/** `pool.NAME`, `relay.NAME`, or a file of src/ and a constant there that is a product of powers. */
function coded(name: string) {
  const [file, constant] = name.split(" ");
  const [table = "", key = ""] = name.split(".");
  if (!constant) return Reflect.get(TABLES[table] ?? {}, key);
  const expression = read(`src/${file}`).match(`const ${constant} = (.+);`)?.[1] ?? "NaN";
  const powers = expression.replaceAll("_", "").replace("MIB", "2 ** 20").split(" * ");
  return powers
    .map((power) => power.split(" ** ").map(Number))
    .reduce((all, [base = 0, times = 1]) => all * base ** times, 1);
}

test("every figure in docs/reference/limits.md is the code's", () => {
  expect(rows.map(({ name, figure }) => [name, stated(figure)])).toEqual(rows.map(({ name }) => [name, coded(name)]));
});

test("every limit of the pool and of the relay has its row", () => {
  const names = Object.entries(TABLES).flatMap(([table, limits]) =>
    Object.keys(limits).map((key) => `${table}.${key}`),
  );
  expect(names.filter((name) => !rows.some((row) => row.name === name))).toEqual([]);
});
