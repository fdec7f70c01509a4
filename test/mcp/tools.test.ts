import { expect, test } from "vitest";
import { toMcpTools } from "../../src/mcp/tools.js";

const action = (name: string, more = {}) => ({
  name,
  provider: "a".repeat(64),
  template: "",
  meta: { tags: ["tool"] },
  sockets: {},
  ...more,
});

function served(...actions) {
  const warnings: string[] = [];
  return { tools: [...toMcpTools(actions, (why) => warnings.push(why)).values()].map(({ tool }) => tool), warnings };
}

test("names are safe, unique and independent of the order", () => {
  const names = ["Plain", "a b", "a_b", "日本語", "😀", "x".repeat(500), `${"x".repeat(500)}y`, "__proto__"];
  const actions = [...names.map((name) => action(name)), action("a b", { provider: "b".repeat(64) })];
  const namesOf = (list) => served(...list).tools.map(({ name }) => name);
  const given = namesOf([...actions, action("Plain")]);
  expect(new Set(given).size).toBe(actions.length);
  expect(given[0]).toBe("plain");
  for (const name of given) expect(name).toMatch(/^[a-z0-9_-]{1,64}$/);
  expect(namesOf(actions.toReversed()).toReversed()).toEqual(given);
});

test("a description is cut, and loses its hidden characters", () => {
  const { tools } = served(action("a", { meta: { tags: ["tool"], description: `a\u202e\u001b${"b".repeat(9000)}` } }));
  expect(tools[0]?.description).toBe(`a${"b".repeat(1021)}`);
});

test.each([
  [{ a: { description: "x".repeat(9000) } }, "8192 characters"],
  [{ a: { type: "nonsense" } }, "its provider has announced"],
  [{ a: { $ref: "https://example.invalid/a" } }, "its provider has announced"],
  [{ "a b": {} }, "An input's name"],
])("a tool with bad sockets (%#) is left out alone", (sockets, why) => {
  const { tools, warnings } = served(action("bad", { sockets: { in: sockets } }), action("good"));
  expect([tools.map(({ name }) => name), warnings]).toEqual([["good"], [expect.stringContaining(why)]]);
});

test("one provider cannot crowd out another", () => {
  const many = Array.from({ length: 200 }, (_, at) => action(`t${at}`));
  const { tools } = served(...many, action("other", { provider: "b".repeat(64) }));
  expect([tools.length, tools.at(-1)?.name]).toEqual([65, "other"]);
});
