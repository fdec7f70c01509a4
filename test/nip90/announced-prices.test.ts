import { expect, test } from "vitest";
import { defineRunner } from "../../src/index.js";
import { announcementEvent } from "../../src/nip90/announcement.js";
import { serviceOf } from "../../src/nip90/service.js";
import { toRunnerDescription } from "../../src/node/worker/messages.js";
import { readAction } from "../../src/pool/nodes/hello.js";
import { startNetwork } from "../../src/testing/index.js";

const runner = (options = {}) =>
  defineRunner({ name: "feed", meta: { id: "feed", kind: 5300 }, run: () => "", ...options });
const action = (options = {}) => readAction(toRunnerDescription(runner(options), 0));

test.each([
  [21_000, "21"],
  [1500, "2"],
  [0, "free"],
  [() => 1000, "flexible"],
])("a listed runner's price of %s is announced as %s", (price, amount) => {
  expect(serviceOf(action({ price }))?.profile.amount).toBe(amount);
});

test("a node does not appear as one more feed, but is still found by its kind", async () => {
  const profile = { name: "", description: "", picture: "" };
  const { tags } = announcementEvent("node", profile, [action(), action({ meta: {} })], 0);
  expect(tags.filter(([name]) => name === "k")).toEqual([["k", "5003"]]);
  const { join, client, close } = await startNetwork();
  try {
    await join([runner()]);
    expect(await client.actions({ kinds: [5300] })).toMatchObject([{ name: "feed" }]);
  } finally {
    await close();
  }
});
