import fc from "fast-check";
import { expect, test } from "vitest";
import { defaultTemplate } from "../../src/template/default-template.js";
import { Template } from "../../src/template/template.js";
import { jobOf, meta, NOW, renderStrictly, roundTrip } from "./example.js";

const text = { type: "string" };
const made = (sockets, runOn?) =>
  new Template({ meta, sockets: { in: sockets }, template: defaultTemplate({ in: sockets }, runOn) });

test("makes inputs of the texts and params of the rest, for strict readers too", () => {
  const template = made(
    { k: { type: "integer" }, language: { ...text, default: "en" }, text, more: { type: "array", items: text } },
    "shout",
  );
  const input = { k: 1, language: "fr", text: "a", more: ["b"] };
  expect(template.render(input, NOW).tags).toEqual([
    ["param", "run-on", "shout"],
    ["param", "k", "1"],
    ["param", "language", "fr"],
    ["i", "a", "text", "", "text"],
    ["i", "b", "text", "", "more"],
    ["expiration", "1700003600"],
  ]);
  expect(renderStrictly(template.announced, input)).toEqual(template.render(input, NOW));
  expect(template.read(jobOf([["i", "plain"]]))).toEqual({ language: "en", text: "plain" });
});

test("round-trips every type of socket, whatever the names", () => {
  const anyText = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("", "1", "[]", '["a"]', "null"));
  const json = fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.parse(JSON.stringify(value)));
  const types = [
    [text, anyText],
    [{ type: "integer" }, fc.maxSafeInteger()],
    [{ type: "number" }, fc.double({ noNaN: true, noDefaultInfinity: true }).map((n) => n + 0)],
    [{ type: "boolean" }, fc.boolean()],
    [{ type: ["integer", "null"] }, fc.option(fc.integer())],
    [{ enum: ["1", "b", ""] }, fc.constantFrom("1", "b", "")],
    [{ type: "array", items: text }, fc.array(anyText)],
    [{ type: "array" }, fc.array(json)],
    [{ type: "object" }, json.map((value) => ({ value }))],
  ];
  const awkward = [
    "",
    "a.b",
    "a b ",
    "}}",
    "{{#x}}",
    '"\\',
    "%002e",
    "run-on",
    "__proto__",
    "length",
    "a_b",
    "a-b",
    "0",
  ];
  const name = fc.oneof(fc.constantFrom(...awkward), fc.string({ unit: "binary" }));
  const socket = fc
    .tuple(fc.constantFrom(...types), fc.boolean())
    .chain(([[schema, value], required]) =>
      fc.tuple(name, fc.constant({ ...schema, required }), required ? value : fc.option(value, { nil: undefined })),
    );
  const sockets = fc.uniqueArray(socket, { selector: ([key]) => key, maxLength: 5 });
  fc.assert(
    fc.property(sockets, name, (all, runOn) => {
      const template = made(Object.fromEntries(all.map(([key, schema]) => [key, schema])), runOn);
      const given = all.filter(([, , value]) => value !== undefined).map(([key, , value]) => [key, value]);
      expect(new Map(Object.entries(roundTrip(template, Object.fromEntries(given))))).toEqual(new Map(given));
      expect(template.verify().tags[0]).toEqual(["param", "run-on", runOn]);
    }),
    { seed: 3, numRuns: 500 },
  );
});
