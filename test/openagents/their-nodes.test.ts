import { expect, test } from "vitest";
import { as, storageRig, streamOf } from "../pool/storage/rig.js";

test("the Python SDK's empty file, a stream with no message, is no error", async () => {
  const { calls } = await storageRig();
  expect(await calls.diskWriteFile(streamOf(), as("alice"))).toEqual({ success: true });
});

test("a node opens a disk that it has just made with a key by its URL alone, once", async () => {
  const { calls, open } = await storageRig();
  const { url } = await calls.createDisk({ encryptionKey: "secret" }, as("alice"));
  await expect(open(url, undefined, "bob")).rejects.toMatchObject({ code: "PERMISSION_DENIED" });
  await (await open(url)).write("/a", "text");
  await expect(open(url)).rejects.toMatchObject({ code: "PERMISSION_DENIED" });
  expect(String(await (await open(url, "secret")).read("/a"))).toBe("text");
});
