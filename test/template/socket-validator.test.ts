import { expect, test } from "vitest";
import { JobError, SetupError } from "../../src/base/errors.js";
import { SocketValidator } from "../../src/template/socket-validator.js";

const text = { type: "string" };
const checker = (a) => new SocketValidator({ in: { a } }, "in");
const nested = (depth, wrap, core) => Array.from({ length: depth }).reduce(wrap, core);

test.each([
  [{ ...text, required: true }, {}, 'Input "a" is required. Give it a value.'],
  [text, { b: 1 }, 'There is no input "b". The inputs are: a.'],
  [{ enum: ["x", 2] }, { a: "y" }, 'Input "a" must be equal to one of the allowed values: x, 2.'],
  [{ type: "array", items: text }, { a: ["x", 1] }, 'Input "a" at /1 must be string.'],
  [{ properties: { b: { required: true } } }, { a: {} }, `Input "a" must have required property 'b'.`],
  [{ $ref: "#/$defs/n", $defs: { n: { minimum: 1 } } }, { a: 0 }, 'Input "a" must be >= 1.'],
  [{ pattern: "^(a+)+$" }, { a: `${"a".repeat(5000)}!` }, 'Input "a" must match pattern "^(a+)+$".'],
  [{ allOf: [{ pattern: "x" }, { pattern: "y" }] }, { a: "x" }, 'Input "a" must match pattern "y".'],
  [{ format: "url" }, { a: "nowhere" }, 'Input "a" must match format "url".'],
  [{ format: "date" }, { a: "2024-02-30" }, 'Input "a" must match format "date".'],
  [
    { uniqueItems: true },
    {
      a: [
        { x: 1, y: 2 },
        { y: 2, x: 1 },
      ],
    },
    'Input "a" must not have duplicate items.',
  ],
  [{ $async: true, ...text }, { a: 1 }, 'Input "a" must be string.'],
  [{}, { a: 1n }, 'Input "a" must be plain JSON data, and not deeply nested.'],
  [{}, { a: nested(100_000, (item) => [item], []) }, 'Input "a" must be plain JSON data, and not deeply nested.'],
])("%#: refuses a value and names its socket", (socket, values, message) => {
  expect(() => checker(socket).check(values)).toThrow(new JobError(message));
});

test.each([
  [{ type: "text" }, 'socket "in.a" cannot be used: type must be JSONType'],
  ["string", 'expected an object such as { type: "string" }, not "string"'],
  [{ minimum: "1" }, "minimum value must be"],
  [{ pattern: "(?=a)" }, "look-around"],
  [{ patternProperties: { "(a)\\1": text } }, "back-reference"],
  [{ items: { $ref: "https://example.com/a.json" } }, "points outside the socket"],
  [{ $ref: "#/$defs/none" }, "points to no schema"],
  [{ items: { $ref: "#" } }, "may not refer to itself"],
  [nested(10, (part) => ({ allOf: [part, part] }), {}), "may hold 1000 schemas"],
  [{ anyOf: Array(33).fill({ pattern: "a" }) }, "may hold 32 patterns"],
  [{ description: "x".repeat(70_000) }, "may have 65536 characters"],
])("%#: refuses a schema and says why", (socket, message) => {
  expect(() => checker(socket)).toThrow(SetupError);
  expect(() => checker(socket)).toThrow(message);
});

test("accepts unknown keywords and formats, and a default that breaks its schema", () => {
  const lenient = checker({ $schema: "other", id: "a", widget: 1, type: "integer", format: "dial", default: "" });
  expect([{}, { a: "" }, { a: 1 }].map((values) => lenient.check(values))).toEqual([{ a: "" }, { a: "" }, { a: 1 }]);
});

test("fills nested defaults into a copy", () => {
  const values = { a: [{}] };
  const filling = checker({ items: { properties: { b: { default: [], required: true } } } });
  filling.check(values).a[0].b.push("changed by a runner");
  expect(filling.check(values)).toEqual({ a: [{ b: [] }] });
  expect(values).toEqual({ a: [{}] });
});
