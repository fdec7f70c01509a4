import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { openAsBlob } from "node:fs";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { ocr } from "../../examples/files/ocr.js";
import { speech } from "../../examples/files/speech.js";
import { decrypted, encrypted, encryptedSize, newFileKey } from "../../src/files/cipher.js";
import { defineRunner } from "../../src/index.js";
import { toResult } from "../../src/node/context/files/result-value.js";
import { runRunner } from "../../src/testing/index.js";
import { copy, sha256 } from "./rig.js";

const lacks = (program: string) => spawnSync(program, ["--version"]).error !== undefined;

test.for([
  ["File", () => new File(["hi"], "a.txt")],
  ["Buffer", () => Buffer.from("oh hi").subarray(3)],
  ["ArrayBuffer", () => new TextEncoder().encode("hi").buffer],
  ["Response", () => new Response("hi")],
  ["web stream", () => new Blob(["hi"]).stream()],
  ["Node stream", () => Readable.from(["h", Buffer.from("i")])],
  ["Blob under its socket's name", () => ({ audio: new Blob(["hi"]) })],
] as const)("a %s is a file", async ([, make]) => {
  expect(String(await buffer(toResult(make()).bytes))).toBe("hi");
});

test("a value that JSON would lose is refused, and others are kept", () => {
  class Private {}
  const lost = [
    new Map([[1, 2]]),
    { a: new Set() },
    [new Blob([])],
    { a: 1, b: Buffer.of(1) },
    { a: Promise.resolve() },
  ];
  for (const value of [
    ...lost,
    1n,
    Number.NaN,
    () => {},
    new Private(),
    new Error("a"),
    new Response("", { status: 500 }),
  ]) {
    expect(() => toResult(value)).toThrow(expect.objectContaining({ name: "JobError" }));
  }
  for (const value of [
    {},
    [],
    null,
    0,
    { at: new Date(0), url: new URL("https://example.com"), none: Object.create(null) },
  ]) {
    expect(toResult(value)).toBe(JSON.stringify(value));
  }
});

test("a socket refuses other types and larger files, even from a plain URL", async () => {
  const sockets = { in: { file: { type: "file", accept: "image/*", maxBytes: 3, required: true } } };
  const run = (file, type = "", body = "") =>
    runRunner(copy({ sockets }), { file }, { fetch: () => new Response(body, { headers: { "content-type": type } }) });
  const url = "https://example.com/a";
  expect((await run(new Blob(["a"], { type: "text/html" }))).error).toBe(
    'Input "file" must be image/*, not text/html.',
  );
  expect((await run(url, "text/html", "a")).error).toBe('Input "file" must be image/*, not text/html.');
  expect((await run(url, "image/png", "abcd")).error).toBe('Input "file" is larger than the limit of 3 bytes.');
  expect((await run("/etc/hosts")).error).toContain("must be a File");
  expect(await (await run(url, "image/png", "abc")).file.text()).toBe("abc");
});

test("a socket can be a list of files", async () => {
  const join = defineRunner({
    name: "join",
    sockets: { in: { parts: { type: "array", items: { type: "file" }, required: true } } },
    run: async ({ input }) => (await Promise.all(input.parts.map((part) => part.text()))).join(),
  });
  expect((await runRunner(join, { parts: [new Blob([]), new Blob(["b"]), "data:,c"] })).result).toBe(",b,c");
});

test.for([0, 1, 262_144, 262_145, 524_288])("%i bytes decrypt whole, or not at all", async (size) => {
  const [key, bytes] = [newFileKey(), randomBytes(size)];
  const ciphertext = await buffer(encrypted(Readable.from([bytes]), key));
  const decrypt = (given: Buffer) => buffer(decrypted(Readable.from([given]), key));
  expect(ciphertext.length).toBe(encryptedSize(size));
  expect(bytes.equals(await decrypt(ciphertext))).toBe(true);
  await expect(decrypt(ciphertext.subarray(0, size > 262_144 ? 262_160 : -1))).rejects.toThrow("cannot be decrypted");
});

test("the speech example gives a WAV file", async ({ skip }) => {
  skip(lacks("espeak-ng"), "There is no espeak-ng on the PATH.");
  const { file } = await runRunner(speech, { text: "--help is not an option here, only the start of a sentence." });
  expect([file.type, await file.slice(8, 12).text(), file.size > 65_536]).toEqual(["audio/wav", "WAVE", true]);
});

test("the OCR example reads a picture, and refuses a list of paths", { timeout: 120_000 }, async ({ skip }) => {
  skip(lacks("tesseract"), "There is no tesseract on the PATH.");
  const path = new URL("../../docs/operating/dashboard.png", import.meta.url).pathname;
  expect((await runRunner(ocr, { image: await openAsBlob(path, { type: "image/png" }) })).result).toMatch(/\bJobs\b/);
  expect((await runRunner(ocr, { image: new Blob([path], { type: "image/png" }) })).error).toContain("neither");
});

test("a stream that fails before it is read fails only its job", async () => {
  const broken = defineRunner({ name: "broken", run: () => new Readable().destroy(new Error("Broken")) });
  expect(await runRunner(broken, {})).toMatchObject({ cause: { message: "Broken" } });
});

test("a file that is larger than its link says is refused, since a price may depend on its size", async () => {
  const link = `https://example.com/a#x=${sha256(Buffer.from("abcd"))}&size=1`;
  const { error } = await runRunner(copy(), { file: link }, { fetch: () => new Response("abcd") });
  expect(error).toBe('Input "file" is larger than its link says.');
});

test("a price can read the file", async () => {
  const price = async ({ input }) => 1000 * (await input.file.bytes()).length;
  expect(await runRunner(copy({ price }), { file: new Blob(["abc"]) })).toMatchObject({ paid: 3000 });
});
