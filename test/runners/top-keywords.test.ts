import { expect, test } from "vitest";
import { topKeywords } from "../../runners/top-keywords.js";

test.each([
  ["The relay stores events, and the Relay sends events to a relay.", ["relay", "events"]],
  ["Кошка и собака: кошка спит, собака лает, кошка ест.", ["кошка", "собака"]],
  ["北京的天气很好。我喜欢北京的天气，北京很大。", ["北京", "天气"]],
  ["東京の天気は晴れです。東京の天気と東京の電車。", ["東京", "天気"]],
  ["แมวกินปลาแมวชอบปลาแมวนอน", ["แมว", "ปลา"]],
  ["القطة في البيت، القطة على السطح، البيت كبير، القطة نائمة", ["القطة", "البيت"]],
  ["café cafe\u0301 CAFÉ crème", ["café", "crème"]],
])("finds the top two of %s", (text, expected) => {
  expect(topKeywords(text, 2)).toEqual(expected);
});

test("puts the longer of two equally frequent words first, then the earlier", () => {
  expect(topKeywords("cat dog elephant", 9)).toEqual(["elephant", "cat", "dog"]);
});

test("finds none among numbers, marks, emoji and stop words", () => {
  expect(topKeywords("It’s 42, and \0 🎉 … a 3.14!", 9)).toEqual([]);
});

test("cuts no word of a long text in two", () => {
  expect(topKeywords("o'clock 𐐨𐐩𐐪 lightning ".repeat(2000), 9)).toEqual(["lightning", "o'clock", "𐐨𐐩𐐪"]);
});
