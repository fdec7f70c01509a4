import { expect, test } from "vitest";
import { freeBuffers } from "../../src/base/free-buffers.js";

test("a large buffer is freed, however often it is named, and a small one is left", () => {
  const [large, small] = [Buffer.alloc(2 ** 18), Buffer.from("small")];
  freeBuffers(large, large, small);
  freeBuffers(large);
  expect([large.length, small.toString()]).toEqual([0, "small"]);
});
