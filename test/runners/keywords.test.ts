import { expect, test } from "vitest";
import { KeywordsRunner } from "../../runners/index.js";
import { startRig } from "../support/rig.js";

const QUERIES = [
  ["i", "Кошка видит кошку, а кошка спит", "text", "", "query"],
  ["i", "pools and nodes and pools", "text", "", "query"],
];

test.each([
  [[...QUERIES, ["param", "k", "1"], ["output", "text/plain"]], 6003, /^кошка\npools$/],
  [QUERIES.slice(1), 6003, /^\[{"query":"pools and nodes and pools","keywords":\["pools","nodes"\]}\]$/],
  [[...QUERIES, ["param", "k", "-1"]], 7000, /"k"/],
  [[...QUERIES, ["output", "image/png"]], 7000, /Ask for application\/json or text\/plain/],
  [[], 7000, /"queries" is empty/],
])("my-new-action answers %j with kind %i and %s", async (tags, kind, content) => {
  const { join, customer } = await startRig();
  await join([new KeywordsRunner()]);
  const answer = await customer.ask(customer.request("my-new-action", tags));
  expect(answer).toMatchObject({ kind, content: expect.stringMatching(content) });
});
