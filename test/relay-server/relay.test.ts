import fc from "fast-check";
import { matchFilter } from "nostr-tools/filter";
import { sortEvents } from "nostr-tools/pure";
import { describe, expect, test } from "vitest";
import { SECOND } from "../../src/base/clock.js";
import type { Filter, NostrEvent } from "../../src/nostr/event.js";
import { computeEventId } from "../../src/nostr/schnorr.js";
import type { RelayLimits } from "../../src/relay-server/limits.js";
import { MemoryRelay } from "../../src/relay-server/memory-relay.js";
import { FakeClock } from "../support/fake-clock.js";

const [ALICE, BOB] = ["a".repeat(64), "b".repeat(64)];

function event(fields: Partial<NostrEvent> = {}): NostrEvent {
  const draft = { pubkey: ALICE, created_at: 10, kind: 1, tags: [], content: "", sig: ALICE + BOB, ...fields };
  return { id: computeEventId(draft), ...draft };
}

function connect(relay: MemoryRelay) {
  const received: unknown[][] = [];
  const connection = relay.connect((text) => received.push(JSON.parse(text)));
  const take = () => received.splice(0);
  const send = (...message: unknown[]) => {
    connection.receive(JSON.stringify(message));
    return take();
  };
  /** Returns the reason in the last OK. */
  const publish = (...events: NostrEvent[]) => events.map((each) => send("EVENT", each)[0]?.[3]).at(-1);
  const query = (...filters: Filter[]) => {
    const answer = send("REQ", "query", ...filters);
    send("CLOSE", "query");
    expect(answer.pop()).toEqual(["EOSE", "query"]);
    return answer.map((message) => message[2]);
  };
  return { ...connection, take, send, publish, query };
}

function setUp(limits?: Partial<RelayLimits>) {
  const clock = new FakeClock(100 * SECOND);
  const relay = new MemoryRelay({ clock, verify: () => true, limits });
  return { clock, client: connect(relay), ...connect(relay) };
}

const prefixed = (prefix: string) => expect.stringMatching(`^${prefix}: .`);

describe("subscriptions", () => {
  test("get each new event once, whatever their limit, until they are closed", () => {
    const { client, publish } = setUp();
    const id = '"quoted"';
    publish(event({ content: "stored" }));
    expect(client.send("REQ", id, { kinds: [1], limit: 0 }, { authors: [ALICE], limit: 0 })).toEqual([["EOSE", id]]);
    expect(publish(event({ kind: 2, pubkey: BOB }), event(), event())).toEqual(prefixed("duplicate"));
    expect(client.take()).toEqual([["EVENT", id, event()]]);
    client.send("CLOSE", id);
    publish(event({ content: "later" }));
    expect(client.take()).toEqual([]);
  });

  test("are replaced by id within a connection, and end with it", () => {
    const { client, publish, send } = setUp();
    client.send("REQ", "id", { kinds: [1] });
    client.send("REQ", "id", { kinds: [2] });
    send("CLOSE", "id");
    publish(event(), event({ kind: 2 }));
    expect(client.take()).toEqual([["EVENT", "id", event({ kind: 2 })]]);
    client.close();
    publish(event({ kind: 2, content: "later" }));
    expect(client.send("REQ", "id", {})).toEqual([]);
  });

  test("match and order events as nostr-tools does", () => {
    const time = fc.integer({ min: 1, max: 4 });
    const key = fc.constantFrom(ALICE, BOB);
    const kind = fc.constantFrom(1, 2, 5003);
    const tags = fc.array(fc.tuple(fc.constantFrom("e", "p", "E"), key), { maxLength: 3 });
    const events = fc.uniqueArray(fc.record({ pubkey: key, created_at: time, kind, tags }).map(event), {
      selector: ({ id }) => id,
      size: "medium",
    });
    const keys = fc.array(key, { maxLength: 2 });
    const fields = {
      authors: keys,
      "#e": keys,
      "#p": keys,
      kinds: fc.array(kind),
      since: time,
      until: time,
      limit: time,
    };
    fc.assert(
      fc.property(events, fc.record(fields, { requiredKeys: [] }), fc.nat(9), (stored, full, shape) => {
        const filter: Filter = Object.fromEntries(Object.entries(full).filter((_, index) => (index + shape) % 3 > 0));
        if (shape < 2) filter.ids = stored.slice(0, 9).map(({ id }) => id);
        const { client, publish, query } = setUp();
        client.send("REQ", "live", filter);
        publish(...stored);
        const expected = stored.filter((each) => matchFilter(filter, each));
        expect(client.take().map((message) => message[2])).toEqual(expected);
        expect(query(filter)).toEqual(sortEvents(expected).slice(0, filter.limit));
      }),
      { seed: 1, numRuns: 200 },
    );
  });
});

describe("kinds", () => {
  test.each([0, 3, 10_000, 19_999, 30_000, 39_999])(
    "of kind %d, the newest version with the lowest id stays",
    (kind) => {
      const { publish, query } = setUp();
      const tied = sortEvents([event({ kind, content: "x" }), event({ kind, content: "y", tags: [["d", ""]] })]);
      const others = event({ kind, pubkey: BOB, created_at: 1 });
      const old = event({ kind, created_at: 9 });
      expect(publish(old, others, ...tied.toReversed())).toBe("");
      for (const outdated of [old, ...tied]) expect(publish(outdated)).toEqual(prefixed("duplicate"));
      expect(query({})).toEqual([tied[0], others]);
    },
  );

  test("addressable events differ by their d tag", () => {
    const { publish, query } = setUp();
    publish(...[31_990, 10_002].flatMap((kind) => ["x", "y"].map((d) => event({ kind, tags: [["d", d]] }))));
    expect([query({ kinds: [31_990] }).length, query({ kinds: [10_002] }).length]).toEqual([2, 1]);
  });

  test("an ephemeral event is passed on and not stored", () => {
    const { client, publish, query } = setUp();
    client.send("REQ", "all", {});
    expect(publish(event({ kind: 20_000 }))).toBe("");
    expect(client.take()).toEqual([["EVENT", "all", event({ kind: 20_000 })]]);
    expect(query({})).toEqual([]);
  });
});

describe("deletion", () => {
  const deletion = (tag: string[], fields?: Partial<NostrEvent>) => event({ kind: 5, tags: [tag], ...fields });
  const version = (created_at: number) => event({ kind: 30_000, tags: [["d", "x:y"]], created_at });
  const address = ["a", `30000:${ALICE}:x:y`];

  test("by id holds whether the event came before or comes after, and outlasts the request", () => {
    const { publish, query } = setUp({ storedBytes: 10_000 });
    const [before, after] = [event(), event({ created_at: 99 })];
    publish(before, deletion(["e", before.id]), deletion(["e", after.id]));
    expect(query({})).toMatchObject([{ kind: 5 }, { kind: 5 }]);
    publish(event({ content: "x".repeat(9000) }));
    expect(query({ kinds: [5] })).toEqual([]);
    expect([publish(before), publish(after)]).toEqual([prefixed("blocked"), prefixed("blocked")]);
  });

  test("by address covers the versions up to the latest request", () => {
    const { publish, query } = setUp();
    publish(version(9), deletion(address), deletion(address, { created_at: 1 }));
    expect(query({ kinds: [30_000] })).toEqual([]);
    expect(publish(version(10))).toEqual(prefixed("blocked"));
    publish(version(11), deletion(address, { content: "again" }));
    expect(query({ kinds: [30_000] })).toEqual([version(11)]);
  });

  test("has no effect on another's event, or on a deletion request", () => {
    const { publish, query } = setUp();
    const requests = [deletion(["e", event().id], { pubkey: BOB }), deletion(address, { pubkey: BOB })];
    publish(version(9), ...requests, event(), ...requests.map(({ id }) => deletion(["e", id], { pubkey: BOB })));
    expect(query({})).toHaveLength(6);
  });
});

test("an event is neither served nor accepted once it has expired", async () => {
  const { clock, publish, query } = setUp();
  const expiring = event({ tags: [["expiration", "101"]], created_at: 11 });
  publish(event(), expiring);
  expect(query({ limit: 1 })).toEqual([expiring]);
  await clock.advance(SECOND);
  expect(query({ limit: 1 })).toEqual([event()]);
  expect(publish(expiring)).toBe("invalid: the event has expired");
});

describe("limits", () => {
  const large = (created_at: number, fields?: object) => event({ created_at, content: "x".repeat(10_000), ...fields });

  test("the first to arrive is dropped from every index when storage is full", () => {
    const { publish, query } = setUp({ storedBytes: 25_000 });
    const first = large(9, { kind: 0, tags: [["e", BOB]] });
    publish(first, large(2));
    query({ ids: [first.id] });
    publish(large(1));
    expect(query({})).toEqual([large(2), large(1)]);
    expect(query({ ids: [first.id] }, { "#e": [BOB] })).toEqual([]);
    expect(publish(first)).toBe("");
    expect(publish(event({ content: "x".repeat(25_000) }))).toEqual(prefixed("invalid"));
  });

  test("each filter's answer is capped", () => {
    const { publish, query } = setUp({ eventsPerFilter: 2 });
    publish(large(1), large(2), large(3));
    expect(query({}, { limit: 3 }, { until: 0 })).toEqual([large(3), large(2)]);
  });

  test("an answer too large for the send buffer stops early, and says so", () => {
    const { publish, send } = setUp({ sendBufferBytes: 30_000 });
    publish(large(1), large(2));
    expect(send("REQ", "id", { until: 1 }, {})).toEqual([
      ["EVENT", "id", large(2)],
      ["NOTICE", prefixed("rate-limited")],
      ["EOSE", "id"],
    ]);
  });

  test.each([{ subscriptionsPerConnection: 1 }, { filterBytesPerConnection: 20 }])(
    "%j holds until one closes",
    (limits) => {
      const { send } = setUp(limits);
      send("REQ", "a", {});
      expect(send("REQ", "a", {})).toEqual([["EOSE", "a"]]);
      expect(send("REQ", "b", {})).toEqual([["CLOSED", "b", prefixed("rate-limited")]]);
      send("CLOSE", "a");
      expect(send("REQ", "b", {})).toEqual([["EOSE", "b"]]);
    },
  );
});

describe("bad input", () => {
  test.each([
    [
      ["REQ", "id"],
      ["CLOSED", "id"],
    ],
    [
      ["REQ", "", {}],
      ["CLOSED", ""],
    ],
    [
      ["REQ", "x".repeat(65), {}],
      ["CLOSED", "x".repeat(65)],
    ],
    [
      ["REQ", "id", ...Array(101).fill({})],
      ["CLOSED", "id"],
    ],
    [
      ["EVENT", { id: "id" }],
      ["OK", "id", false],
    ],
    [["EVENT", null], ["NOTICE"]],
    [["CLOSE", 1], ["NOTICE"]],
    [["COUNT", "id", {}], ["NOTICE"]],
  ])("message %# is refused in the form that its sender awaits", (message, head) => {
    expect(setUp().send(...message)).toEqual([[...head, prefixed("invalid")]]);
  });

  test.each([null, "x", { ids: ["ab"] }, { kinds: 1 }, { "#e": [1] }, { since: "1" }, { limit: -1 }, { search: "x" }])(
    "the filter %j is refused",
    (filter) => expect(setUp().send("REQ", "id", filter)).toEqual([["CLOSED", "id", prefixed("invalid")]]),
  );

  test("any text gets an answer", () => {
    const { receive, take } = setUp();
    const message = fc
      .tuple(fc.constantFrom("EVENT", "REQ"), fc.jsonValue(), fc.jsonValue())
      .map((value) => JSON.stringify(value));
    fc.assert(
      fc.property(fc.oneof(fc.string(), fc.json(), message), (text) => {
        receive(text);
        expect(take()).toHaveLength(1);
      }),
      { seed: 1, numRuns: 1000 },
    );
  });
});
