import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { actionInput, plainInput, readFiles } from "../../src/cli/inputs.js";
import { scratchDir } from "../support/rig.js";

const sockets = {
  in: {
    language: { type: "string", default: "en" },
    texts: { type: "array", items: { type: "string" } },
    "top k": { type: "integer" },
  },
};

test.each([
  [["texts=a=b", "top k=2"], { texts: ["a=b"], "top k": 2 }],
  [
    ["one", "is 1+1=2?", "https://example.com/?a=b", "=)"],
    { texts: ["one", "is 1+1=2?", "https://example.com/?a=b", "=)"] },
  ],
  [["language="], { language: "" }],
])("reads the words %j", (words, input) => {
  expect(actionInput(sockets, { words, files: [] })).toEqual(input);
});

test("says what is wrong with the words", () => {
  const read =
    (given: object, ...words: string[]) =>
    () =>
      actionInput(given, { words, files: [] });
  expect(read(sockets, "language=a", "language=b")).toThrow('"language" takes one value');
  expect(read({ in: { n: { type: "number" } } }, "7")).toThrow("name=value. The inputs are: n.");
  expect(read({}, "7")).toThrow("No inputs are taken");
});

test("with no template, bare words are inputs and named ones params", () => {
  expect(plainInput({ words: ["hi", "stop=a", "stop=b"], files: [[undefined, "read"]] })).toEqual({
    inputs: ["hi", "read"],
    params: { stop: ["a", "b"] },
  });
});

test("reads files as editors save them, and refuses what is no text or too long", async () => {
  const path = join(scratchDir(), "a=b.txt");
  const read = async (content: string | Buffer) => {
    writeFileSync(path, content);
    return plainInput({ words: [], files: await readFiles([`text=${path}`, path]) });
  };
  for (const content of ["é\r\n", "\ufeffé\r\n", Buffer.from("\ufeffé\r\n", "utf16le")]) {
    expect(await read(content)).toEqual({ params: { text: ["é\r\n"] }, inputs: ["é\r\n"] });
  }
  await expect(read(Buffer.from("é", "latin1"))).rejects.toThrow("utf-8");
  await expect(read("a".repeat(2 ** 23))).rejects.toThrow("a text may have");
  await expect(readFiles([`${path}.missing`])).rejects.toThrow("no such file");
});
