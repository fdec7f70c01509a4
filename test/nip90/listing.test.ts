import { finalizeEvent, generateSecretKey, getPublicKey } from "nostr-tools/pure";
import { expect, test } from "vitest";
import { announcementEvent } from "../../src/nip90/announcement.js";
import { currentListings, parseListing } from "../../src/nip90/listing.js";

const key = generateSecretKey();
const pool = getPublicKey(key);
const action = { template: "{}", sockets: { in: {} }, meta: { kind: 5003, name: "A" } };

function announce(content: unknown, tags = [["d", "n"]], created_at = 100) {
  const text = typeof content === "string" ? content : JSON.stringify(content);
  return finalizeEvent({ kind: 31990, created_at, tags, content: text }, key);
}

test("reads back what a pool announces", () => {
  const profile = { name: "Node", description: "Works", picture: "p" };
  expect(parseListing(finalizeEvent(announcementEvent("n", profile, [action], 5000), key))).toEqual({
    ...profile,
    encryption: ["nip44", "nip04"],
    id: `${pool}.n`,
    pool,
    kinds: [5003],
    timestamp: 5000,
    actions: [{ ...action, meta: { ...action.meta, id: expect.stringMatching(/^[0-9a-f]{64}$/) } }],
  });
});

test("an action keeps its id, or gets one that follows from what it is", () => {
  const ids = (date: number) => {
    const actions = [action, { ...action, template: "{ }" }, { ...action, meta: { id: "mine" } }];
    return parseListing(announce({ actions }, [], date))?.actions.map(({ meta }) => meta.id);
  };
  expect(ids(1)).toEqual(ids(2));
  expect(new Set(ids(1)).size).toBe(3);
  expect(ids(1)?.[2]).toBe("mine");
});

test("skips malformed actions, and reads meta and sockets given as JSON text", () => {
  const deep = `{"template":"","meta":{"a":${"[".repeat(50_000)}${"]".repeat(50_000)}}}`;
  const asText = { template: "t", meta: '{"kind":"5001"}', sockets: '{"in":{}}' };
  const broken = [null, 7, [], {}, { template: 1 }, { template: "", meta: [] }, { template: "", sockets: "{" }];
  const listing = parseListing(announce(`{"actions":[${deep},${JSON.stringify([...broken, asText]).slice(1)}}`));
  expect(listing).toMatchObject({ kinds: [5001], actions: [{ template: "t", sockets: { in: {} } }] });
});

test.each([
  ['{"display_name":"Feed","about":"Hot","image":"i"}', { name: "Feed", description: "Hot", picture: "i" }],
  ['{"name":{},"actions":"none"}', { name: "" }],
  ["", { name: "" }],
  ["null", { name: "" }],
])("keeps a plain provider whose content is %j", (content, profile) => {
  const tags = [["k", "5300"], ["k", "5300"], ["k", "1"], ["k"]];
  expect(parseListing(announce(content, tags))).toMatchObject({ ...profile, kinds: [5300], actions: [] });
});

test("skips the announcement of an app", () => {
  expect(parseListing(announce({ name: "Reader" }, [["k", "30023"]]))).toBeUndefined();
});

test("only a node's latest announcement counts, and only until it expires", () => {
  const of = (node: string, name: string, date: number, expiration = "") =>
    announce(
      { name },
      [
        ["d", node],
        ["k", "5000"],
        ["expiration", expiration],
      ],
      date,
    );
  const events = [of("a", "old", 1), of("a", "new", 2, "10"), of("b", "other", 3)];
  expect(currentListings(events, 9000).map(({ name }) => name)).toEqual(["other", "new"]);
  expect(currentListings(events, 10_000).map(({ name }) => name)).toEqual(["other"]);
});
