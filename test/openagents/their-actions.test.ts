import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { toolsAmong } from "../../src/agent/actions/tools.js";
import { actionInput } from "../../src/cli/inputs.js";
import { Attachments } from "../../src/client/attachments.js";
import { defineRunner } from "../../src/index.js";
import { toMcpTools } from "../../src/mcp/tools.js";
import { renderAnnounced } from "../../src/template/announced-template.js";
import { formFields } from "../../src/template/form-fields.js";
import { readForm } from "../../src/template/read-form.js";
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

describe("a customer is not told to fix a provider's", () => {
  const message = /This action cannot be called: its provider has announced [^.]*\.$/;

  test("template", () => {
    expect(() => render(`["i", "{{in.q}}"`, {})).toThrow(message);
  });

  test("template, if it fails only with some inputs", () => {
    expect(() => render(`["i", "a"]{{^in.q}} oops{{/in.q}}`, {})).toThrow(message);
  });

  const malformed = { in: { q: { $ref: "elsewhere" } } };
  const uncompilable = { in: { q: { type: "nonsense", required: true } } };

  test.each([
    ["the client and ctx.call", () => new Attachments(false).fromInput(malformed, {})],
    ["a template", () => render(`["i", "{{in.q}}"]`, {}, uncompilable.in.q)],
    ["ask", () => actionInput(malformed, { words: ["q=1"], files: [] })],
    ["a form", () => formFields(malformed)],
    ["a submitted form", () => readForm(uncompilable, new FormData())],
  ])("sockets, by %s", (_, use) => {
    expect(use).toThrow(message);
  });

  test.each([malformed, uncompilable])("sockets, by mcp or an agent, which leave the tool out (%#)", (sockets) => {
    const offered = [{ name: "bad", provider: "a".repeat(64), meta: { tags: ["tool"] }, template: "", sockets }];
    const said = [];
    const info = (text) => said.push(text);
    expect([...toMcpTools(offered, info), ...toolsAmong(offered, { info }, {})]).toEqual([]);
    expect(said).toEqual(Array(2).fill(expect.stringMatching(message)));
  });
});
