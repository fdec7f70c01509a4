import { expect, test } from "vitest";
import { JobError } from "../../src/base/errors.js";
import { Template } from "../../src/template/template.js";
import { example, jobOf, roundTrip, withTags } from "./example.js";

const text = { type: "string" };
const guide = new Template(example);
const defaults = { k: 0, outputType: "application/json" };
const i = (data, marker = "", type = "text") => ["i", data, type, "", marker];

test.each([
  ["nothing", [], {}],
  [
    "types",
    [["param", "k", "3"], ["output", "text/plain"], i("7", "query")],
    { k: 3, outputType: "text/plain", queries: ["7"] },
  ],
  [
    "empty strings as absent",
    [
      ["param", "k", ""],
      ["output", ""],
    ],
    {},
  ],
  [
    "inputs with no marker",
    [
      ["i", "a"],
      ["i", "b", "url"],
    ],
    { queries: ["a", "b"] },
  ],
  ["past undeclared tags", [i("x", "other"), i("a", "query"), ["param", "z", "1"]], { queries: ["a"] }],
  [
    "the first of a repeated param",
    [
      ["param", "k", "1"],
      ["param", "k", "2"],
    ],
    { k: 1 },
  ],
])("reads %s", (_, tags, expected) => {
  expect(guide.read(jobOf(tags))).toEqual({ ...defaults, ...expected });
});

test.each(["many", "1.5", "0x10", "9007199254740993"])("refuses %s as an integer, and names the socket", (k) => {
  expect(() => guide.read(jobOf([["param", "k", k]]))).toThrow(new JobError('Input "k" must be integer.'));
});

test("matches inputs by marker, then by position, never by type", () => {
  const template = withTags(`["i", "{{in.a}}", "url", "", "a"], ["i", "{{in.b}}", "text", "", "b"]`, {
    a: text,
    b: text,
  });
  expect(template.read(jobOf([i("1", "b"), i("2", "a")]))).toEqual({ a: "2", b: "1" });
  expect(template.read(jobOf([i("1"), i("2", "a")]))).toEqual({ a: "2", b: "1" });
  expect(template.read(jobOf([i("1", "", "text"), i("2", "", "url")]))).toEqual({ a: "1", b: "2" });
});

test("gives an input of any marker to a tag that names none", () => {
  expect(withTags(`["i", "{{in.a}}"]`, { a: text }).read(jobOf([i("1", "main")]))).toEqual({ a: "1" });
});

test("takes top_k and top-k as one param, unless the template has both", () => {
  const sockets = { a: text, b: text };
  const job = jobOf([["param", "top-k", "1"]]);
  expect(withTags(`["param", "top_k", "{{in.a}}"]`, sockets).read(job)).toEqual({ a: "1" });
  expect(withTags(`["param", "top-k", "{{in.a}}"], ["param", "top_k", "{{in.b}}"]`, sockets).read(job)).toEqual({
    a: "1",
  });
});

const numbers = { type: "array", items: { type: "number" } };
const documents = { type: "array", items: { type: "object", properties: { value: text, type: text } } };

test.each([
  [`["i", "{{in.a}}"], ["i", "{{in.b}}"]`, { a: text, b: text }, { b: "2" }],
  [`["i", "{{in.a}}", "text", "", "a"], ["i", "{{in.b}}"]`, { a: text, b: text }, { b: "2" }],
  [`["i", "{{in.a}}"]`, { a: text }, { a: "" }],
  [`["i", "{{in.a}}", "{{in.b}}"]`, { a: text, b: text }, { a: "x", b: "url" }],
  [`["param", "size", "{{in.a}}", "{{in.b}}"]`, { a: text, b: text }, { b: "2" }],
  [`["param", "n", {{#in.n}}"{{.}}",{{/in.n}}]`, { n: numbers }, { n: [0, 1.5] }],
  [`{{#in.n}}["param", "n", "{{.}}"],{{/in.n}}`, { n: { ...numbers, required: true } }, { n: [] }],
  [
    `{{#in.d}}["i", "{{value}}", "{{type}}"],{{/in.d}}`,
    { d: documents },
    { d: [{ value: "a", type: "url" }, { value: "b" }] },
  ],
  [`["param", "w", "{{in.o.w}}"]`, { o: { type: "object", properties: { w: { type: "integer" } } } }, { o: { w: 3 } }],
])("%s gives its input back", (tags, sockets, input) => {
  const read = roundTrip(withTags(tags, sockets), input);
  expect(read).toEqual(input);
});

test.each([
  [`["i", "Say {{in.a}}"]`, "in.a does not fill a whole value"],
  [`["t", "{{in.a}}"]`, "in.a does not fill a whole value"],
  [`{{#in.a}}["param", "a", "yes"]{{/in.a}}`, "in.a does not fill a whole value"],
  [`{{#in.n}}["i", "{{.}}"],{{/in.n}} ["i", "{{in.a}}"]`, 'a loop of "i" tags is followed by another'],
])("says why %s cannot be read", (tags, reason) => {
  const template = withTags(tags, { a: text, n: numbers });
  expect(template.unreadable).toContain(reason);
  expect(() => template.read(jobOf([]))).toThrow(reason);
});
