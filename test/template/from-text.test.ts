import { expect, test } from "vitest";
import { inputFromText } from "../../src/template/from-text.js";

const texts = { type: "array", items: { type: "string" } };
const convert = (a, given) =>
  inputFromText(
    { in: { a } },
    given.map((text) => ["a", text]),
  ).a;

test.each([
  [{ type: "string" }, [" 3 "], " 3 "],
  [{ type: "integer" }, ["+3"], 3],
  [{ type: "number" }, [".5"], 0.5],
  [{ type: "number" }, ["1,5"], "1,5"],
  [{ type: "boolean" }, ["False"], false],
  [{ enum: [1, 2] }, ["2"], 2],
  [{ type: "object" }, ['{"b":1}'], { b: 1 }],
  [texts, ["one"], ["one"]],
  [texts, ["one", "2"], ["one", "2"]],
  [texts, ['["one","two"]'], ["one", "two"]],
  [texts, ["[1]"], ["[1]"]],
  [{ type: "array", items: { type: "integer" } }, ["1", "2"], [1, 2]],
])("%j reads %j", (socket, given, expected) => {
  expect(convert(socket, given)).toEqual(expected);
});

test("refuses two values for a socket that takes one", () => {
  expect(() => convert({ type: "integer" }, ["1", "2"])).toThrow('Input "a" takes one value, but was given 2.');
});
