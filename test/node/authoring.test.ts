import { describe, expect, test } from "vitest";
import { AddressGuard } from "../../src/base/address-guard.js";
import { guardedFetch } from "../../src/base/guarded-fetch.js";
import { defineRunner, RunnerConfig } from "../../src/index.js";
import { runRunner } from "../../src/testing/index.js";

const text = { type: "string" };
const needed = { ...text, required: true };
const input = (data, type = "text", marker = "") => ({ data, type, marker });
const read = (sockets, request) =>
  defineRunner({ name: "reader", sockets, run() {} })
    .getResolvedConfig()
    .template.read({ input: [], param: [], outputFormat: "", ...request });

describe("ctx.input", () => {
  const note = { id: "1d", kind: 1, content: "Good morning", sig: "51" };
  const event = (marker?) => input(JSON.stringify(note), "event", marker);

  test("gives a text socket an event's content, and an object socket the event", () => {
    expect(read({ in: { text } }, { input: [event()] })).toEqual({ text: note.content });
    expect(read({ in: { texts: { type: "array", items: text } } }, { input: [input("a"), event()] })).toEqual({
      texts: ["a", note.content],
    });
    expect(read({ in: { note: { type: "object" } } }, { input: [event()] })).toEqual({ note });
    expect(read({ in: { text, note: { type: "object" } } }, { input: [event("note"), input("a")] })).toEqual({
      note,
      text: "a",
    });
    expect(read({ in: { text } }, { input: [input(JSON.stringify(note))] })).toEqual({ text: JSON.stringify(note) });
  });

  test("takes a param or a marked input for any socket", () => {
    const sockets = { in: { to_language: needed, text: needed, times: { type: "integer" } } };
    const request = {
      input: [input("2", "text", "times"), input("Hi")],
      param: [{ key: "to-language", value: ["es"] }],
    };
    expect(read(sockets, request)).toEqual({ text: "Hi", to_language: "es", times: 2 });
  });

  test("keeps an empty text that the schema allows", () => {
    const given = (schema) =>
      read(
        { in: { text, separator: { ...text, default: ",", ...schema } } },
        { param: [{ key: "separator", value: [""] }] },
      );
    expect(given({})).toEqual({ separator: "" });
    expect(given({ pattern: "^[,;]?$" })).toEqual({ separator: "" });
    expect(given({ minLength: 1 })).toEqual({ separator: "," });
  });

  test("can require an object and its properties", () => {
    const sockets = {
      in: { user: { type: "object", properties: { name: text }, required: ["name"] } },
      required: ["user"],
    };
    expect(() => read(sockets, {})).toThrow('Input "user" is required');
    expect(() => read(sockets, { param: [{ key: "user", value: ["{}"] }] })).toThrow("required property 'name'");
    expect(() => read({ ...sockets, required: ["usr"] }, {})).toThrow('"usr"');
  });
});

test("an unknown option is refused, with where it belongs", () => {
  expect(() => defineRunner({ name: "a", kind: 5250, run() {} })).toThrow("meta: { kind: … }");
  expect(() => defineRunner({ name: "a", timeOut: 5, run() {} })).toThrow('Did you mean "timeout"?');
  expect(() => defineRunner({ name: "a", prise: 5, run() {} })).toThrow('Did you mean "price"?');
  expect(() => new RunnerConfig({ meta: { name: "a" }, price: 5 })).toThrow('no option "price"');
});

test.each([
  ["http://127.0.0.1:50009/", "127.0.0.1 is not a public address"],
  ["ftp://127.0.0.1/", "Only http and https URLs"],
  ["no address", "not a valid URL"],
])("the customer is told why %s was not fetched", async (url, reason) => {
  const fetch = guardedFetch(new AddressGuard());
  const runner = defineRunner({
    name: "get",
    sockets: { in: { url: needed } },
    retries: 3,
    run: (ctx) => fetch(ctx.input.url),
  });
  expect((await runRunner(runner, { url })).error).toContain(reason);
});
