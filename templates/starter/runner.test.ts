import assert from "node:assert/strict";
import { test } from "node:test";
import { runRunner } from "openagents-node/testing";
import { runner } from "./runner.js";

test("counts words", async () => {
  const { result } = await runRunner(runner, { text: "The quick brown fox" });
  assert.equal(result, '{"words":4}');
});

test("refuses a text with no words", async () => {
  const { error } = await runRunner(runner, { text: "  " });
  assert.equal(error, "The text has no words.");
});
