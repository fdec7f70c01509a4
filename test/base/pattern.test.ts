import { expect, test } from "vitest";
import { SetupError } from "../../src/base/errors.js";
import { compilePattern } from "../../src/base/pattern.js";

const TEXTS = ["", "a]", "a\n", "Q.E", "\\a", "a{,2}", "my-action", ..."aAz.[/-éα😀 \0\x07\b\n\r\u00a0\u2028"];

function agreesWith(expected: RegExp) {
  const pattern = compilePattern(expected.source);
  expect(TEXTS.filter((text) => pattern.test(text))).toEqual(TEXTS.filter((text) => expected.test(text)));
}

test.each(
  String.raw`^.$ [.] \. ^\s$ ^\S$ [^] [] [\b] a\b a$ \u00e9 \u{1F600} \p{L} \cJ \0 \/ (?<n>a) \\a [(?=]`.split(" "),
)("/%s/u matches as in JavaScript", (source) => agreesWith(new RegExp(source, "u")));

test.each(String.raw`\a [\a] \A a\z \Q.\E [[:alpha:]] ^a{,2}$ [\d-a] my\-action`.split(" "))(
  "/%s/ matches as in JavaScript",
  (source) => agreesWith(new RegExp(source)),
);

test.each([
  ...["a(?=b)", "a(?!b)", "(?<=a)b", "(?<!a)b"].map((source) => [source, "look-around"]),
  ...["(a)\\1", "(?<n>a)\\k<n>", `${"(a)".repeat(10)}\\10`].map((source) => [source, "back-reference"]),
  ["\\\\1(", "missing closing )"],
  ["[(?=](", "missing closing )"],
  ["a".repeat(1025), "1024 characters"],
  ["a{1000}".repeat(6), "5000 steps"],
])("refusal %# names its cause", (source = "", cause) => {
  expect(() => compilePattern(source)).toThrow(SetupError);
  expect(() => compilePattern(source)).toThrow(cause);
});

test("a pattern that would make JavaScript backtrack for ever finishes", () => {
  expect(compilePattern("^(a+)+$").test(`${"a".repeat(10_000)}!`)).toBe(false);
});
