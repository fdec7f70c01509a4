import fc from "fast-check";
import { expect, test } from "vitest";
import { defineRunner } from "../../src/index.js";
import { renderAnnounced } from "../../src/template/announced-template.js";
import { runRunner } from "../../src/testing/index.js";
import { makeNode } from "../support/rig.js";

const templateOf = (tags: string) =>
  `{ "kind": 5003, "content": "", "tags": [["param", "run-on", "theirs"], ${tags}] }`;
const render = (tags: string, input: Record<string, unknown>, socket: object = { type: "string" }) =>
  renderAnnounced({ meta: {}, template: templateOf(tags), sockets: { in: { q: socket } } }, input, 0).tags.slice(1);

test("a runner may have items of type map and a bid tag of sys values, and can be called", async () => {
  const item = { type: "map", properties: { value: { type: "string" } } };
  const runner = defineRunner({
    name: "theirs",
    sockets: { in: { queries: { type: "array", items: item } } },
    template: templateOf(`{{#in.queries}}["i", "{{value}}", "text"],{{/in.queries}}
      ["bid", "{{sys.bidAmount}}", "{{sys.bidCurrency}}", "{{sys.bidProtocol}}"]`),
    run: (ctx) => ctx.input,
  });
  const input = { queries: [{ value: "a" }, { value: "b" }] };
  expect(await runRunner(runner, input)).toMatchObject({ result: JSON.stringify(input) });
});

test("a customer reads a template that lacks a comma between tags, and an author is told of it", () => {
  const tags = `["i", "{{in.q}}", "] ["] ["output", "text/plain"]`;
  expect(render(tags, { q: "] [" })).toEqual([
    ["i", "] [", "] ["],
    ["output", "text/plain"],
  ]);
  const runner = defineRunner({
    name: "theirs",
    sockets: { in: { q: {} } },
    template: templateOf(tags),
    run: () => "",
  });
  expect(() => makeNode(runner)).toThrow("Check the commas");
});

test("a value inside a string of JSON cannot change that JSON's shape", () => {
  const tags = String.raw`["i", "{\"say\": \"a \\\" {{in.q}}\", \"n\": 1}"], ["i", "[{{in.q}}]"]`;
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom('"', "\\", "\n", ",", "}", "a"), minLength: 1 }), (q) => {
      const [[, json = ""] = [], [, plain] = []] = render(tags, { q });
      expect([JSON.parse(json), plain]).toEqual([{ say: `a " ${q}`, n: 1 }, `[${q}]`]);
    }),
    { seed: 1, numRuns: 30 },
  );
});

test("a customer is not told to fix a provider's schema or template", () => {
  const message = /^This action cannot be called: its provider has announced/;
  expect(() => render(`["i", "{{in.q}}"]`, {}, { type: "nonsense" })).toThrow(message);
  expect(() => render(`["i", "{{in.q}}"`, {})).toThrow(message);
});
