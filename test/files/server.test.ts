import { randomBytes } from "node:crypto";
import { createUploadAuth } from "blossom-client-sdk";
import { downloadBlob } from "blossom-client-sdk/actions/download";
import { uploadBlob } from "blossom-client-sdk/actions/upload";
import { expect, test } from "vitest";
import { defineRunner } from "../../src/index.js";
import { Identity } from "../../src/nostr/identity.js";
import { fileSettings } from "../../src/pool/files/settings.js";
import { copy, sha256, startFileRig } from "./rig.js";

const newKey = () => new Identity(randomBytes(32));

function put(url: string, body: Buffer, { key = newKey(), tags = {}, edit = {} } = {}) {
  const now = Math.floor(Date.now() / 1000);
  const all = Object.entries({ t: "upload", x: sha256(body), expiration: `${now + 60}`, ...tags });
  const event = { ...key.sign({ kind: 24_242, created_at: now, tags: all, content: "Upload" }), ...edit };
  const authorization = `Nostr ${Buffer.from(JSON.stringify(event)).toString("base64url")}`;
  return fetch(`${url}/upload`, { method: "PUT", body, headers: { authorization } });
}

test("blossom-client-sdk uploads an input, which only a job can read, and downloads the result", async () => {
  const { url, ask } = await startFileRig([copy()]);
  const [key, bytes] = [newKey(), randomBytes(600_000)];
  const onAuth = (_server, hash) => createUploadAuth(async (draft) => key.sign(draft), hash);
  const blob = await uploadBlob(url, new Blob([bytes], { type: "image/png" }), { onAuth });
  expect(blob).toMatchObject({ sha256: sha256(bytes), size: bytes.length, type: "image/png" });
  expect((await fetch(blob.url)).status).toBe(404);
  expect((await ask("copy", { file: blob.url }, { encrypt: false })).file.size).toBe(bytes.length);
  const response = await downloadBlob(url, blob.sha256);
  expect(sha256(new Uint8Array(await response.arrayBuffer()))).toBe(blob.sha256);
});

test("results are served with ranges and CORS, and never as a page", async () => {
  const bytes = randomBytes(600_000);
  const page = defineRunner({ name: "page", run: () => new Blob([bytes], { type: "text/html" }) });
  const { content } = await (await startFileRig([page])).ask("page", {}, { encrypt: false });
  expect(Object.fromEntries((await fetch(content, { method: "HEAD" })).headers)).toMatchObject({
    "content-length": "600000",
    "content-disposition": "attachment",
    "content-security-policy": expect.stringMatching(/^sandbox;/),
    "x-content-type-options": "nosniff",
    "access-control-allow-origin": "*",
  });
  for (const [range, start, end] of [
    ["0-0", 0, 1],
    ["262143-524289", 262_143, 524_290],
    ["-5", 599_995, 6e5],
    ["599999-9999999", 599_999, 6e5],
  ] as const) {
    const response = await fetch(content, { headers: { range: `bytes=${range}` } });
    expect([response.status, response.headers.get("content-range")]).toEqual([206, `bytes ${start}-${end - 1}/600000`]);
    expect(bytes.subarray(start, end).equals(new Uint8Array(await response.arrayBuffer()))).toBe(true);
  }
  expect((await fetch(content, { headers: { range: "bytes=600000-" } })).status).toBe(416);
});

test("an upload needs a valid authorisation, the right hash, and room", async () => {
  const limits = { fileBytes: 100_000, uploadBytesPerCustomer: 150_000, uploadBytes: 250_000 };
  const { url, ask } = await startFileRig([copy()], { limits });
  const status = async (size: number, options?) => (await put(url, randomBytes(size), options)).status;
  for (const tags of [{ t: "get" }, { expiration: "1" }, { server: "other.invalid" }, { x: "" }]) {
    expect(await status(1, { tags })).toBe(401);
  }
  expect(await status(1, { edit: { content: "Changed" } })).toBe(401);
  const x = "a".repeat(64);
  expect(await status(1, { tags: { x } })).toBe(409);
  await expect(ask("copy", { file: `${url}/${x}` })).rejects.toThrow("never arrived");
  expect(await status(101_000)).toBe(413);
  const key = newKey();
  expect([await status(1e5, { key }), await status(1e5, { key })]).toEqual([201, 429]);
  expect([await status(1e5), await status(1e5)]).toEqual([201, 429]);
});

test("an upload that a job has read no longer counts against its customer", async () => {
  const { ask } = await startFileRig([copy()], { limits: { uploadBytesPerCustomer: 150_000 } });
  for (const _ of [1, 2]) expect((await ask("copy", { file: new Blob([randomBytes(1e5)]) })).file.size).toBe(1e5);
});

test("a node cannot read or store files for a job that it does not hold", async () => {
  const { connector } = await startFileRig([]);
  const reading = connector()
    .getFile({ job: "a".repeat(64), sha256: "a".repeat(64) }, {})
    [Symbol.asyncIterator]();
  await expect(reading.next()).rejects.toMatchObject({ code: "FAILED_PRECONDITION" });
  const pieces = async function* () {
    yield { job: "a".repeat(64) };
  };
  await expect(connector().putFile(pieces(), {})).rejects.toMatchObject({ code: "FAILED_PRECONDITION" });
});

test.for([
  [{ POOL_FILES_URL: "https://files.example.com" }, "set POOL_FILES_PORT too"],
  [{ POOL_FILES_PORT: "80", POOL_FILES_BINDING_ADDRESS: "0.0.0.0" }, "Set POOL_FILES_URL"],
  [{ BLOSSOM_SERVERS: "https://files.example.com/upload" }, "with no path"],
] as const)("the settings %j are refused", ([env, message]) => {
  expect(() => fileSettings(env)).toThrow(message);
});
