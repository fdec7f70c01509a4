import { expect, test } from "vitest";
import { toEvent } from "../../src/nostr/event.js";
import { openMarket, text, untilAborted } from "./market.js";

const NO_SUCH_ID = "e".repeat(64);

test.each(["before", "after"])("an event input that is published %s the request becomes its JSON", async (order) => {
  const { customer, send, told, clock } = await openMarket({ run: (ctx) => ctx.getJobInput()?.data });
  const note = customer.sign(1, [], "a note");
  const request = customer.request("echo", [["i", note.id.toUpperCase(), "event"]]);
  for (const event of order === "before" ? [note, request] : [request, note]) await send(event);
  await clock.advance(3000);
  expect(told(request).map((json) => JSON.parse(json))).toEqual([toEvent(note)]);
});

test("an event input is fetched from the relay that it names, past forged copies", async () => {
  const { customer, send, told, addRelay } = await openMarket();
  const [elsewhere, note] = [addRelay(), customer.sign(1, [], "genuine")];
  elsewhere.faults.forge = true;
  elsewhere.add(note);
  const request = await send(customer.request("echo", [["i", note.id, "event", elsewhere.url]]));
  expect(told(request)).toEqual([expect.stringContaining("genuine")]);
});

test.each(["parent", "child"])(
  "a chain works when the %s arrives first, and keeps the inputs' order",
  async (first) => {
    const { customer, send, told, clock, runs } = await openMarket();
    const parent = customer.request("echo", [text("a")]);
    const child = customer.request("echo", [text("before"), ["i", parent.id, "job"], text("after")]);
    for (const event of first === "parent" ? [parent, child] : [child, parent]) {
      await send(event);
      await clock.advance(5000);
    }
    expect([told(child), runs]).toEqual([["[before,[a],after]"], [parent.id, child.id]]);
  },
);

test("a wait for an input outlasts a restart", async () => {
  const { customer, send, told, clock, start, stop } = await openMarket();
  const parent = customer.request("echo", [text("a")]);
  const child = await send(customer.request("echo", [["i", parent.id, "job"]]));
  await stop();
  await send(parent);
  await start();
  await clock.advance(5000);
  expect(told(child)).toEqual(["[[a]]"]);
});

test("another provider's job is an input, but only by the result of one that it names", async () => {
  const { customer, author, send, told, clock } = await openMarket();
  const [named, stranger] = [author(), author()];
  const parent = customer.sign(5000, [["p", named.pubkey]]);
  const child = customer.request("echo", [["i", parent.id, "job"]]);
  await send(parent, child, stranger.sign(6000, [["e", parent.id]], "lies"));
  await clock.advance(5000);
  expect(told(child)).toEqual([]);
  await send(named.sign(6000, [["e", parent.id]], "transcript"));
  await clock.advance(5000);
  expect(told(child)).toEqual(["[transcript]"]);
});

test("naming a request of hours ago takes its result, and does not run it again", async () => {
  const { customer, author, send, told, clock, runs, addRelay } = await openMarket();
  const elsewhere = addRelay();
  const parent = customer.sign(5003, [["param", "run-on", "echo"]], "", Math.floor(clock.now() / 1000) - 7200);
  elsewhere.add(parent, author().sign(6003, [["e", parent.id]], "old"));
  const child = await send(customer.request("echo", [["i", parent.id, "job", elsewhere.url]]));
  expect([told(child), runs]).toEqual([["[old]"], [child.id]]);
});

test("an event that never comes ends in an error after a minute, and a job when the request expires", async () => {
  const { customer, send, told, clock, runs, expiresIn } = await openMarket();
  const forEvent = await send(customer.request("echo", [["i", NO_SUCH_ID, "event"]]));
  const forJob = await send(customer.request("echo", [["i", NO_SUCH_ID, "job"], expiresIn(100)]));
  await clock.advance(80_000);
  expect([told(forEvent), told(forJob)]).toEqual([[expect.stringContaining(`${NO_SUCH_ID} was not found`)], []]);
  await clock.advance(25_000);
  expect([told(forJob), runs]).toEqual([["An input had not come when the request expired."], []]);
});

test("an event is not given up while no relay can be asked for it", async () => {
  const { customer, send, told, clock, relay } = await openMarket();
  const note = customer.sign(1, [], "late");
  const request = await send(customer.request("echo", [["i", note.id, "event"]]));
  relay.faults.handshake = "reset";
  relay.restart();
  relay.add(note);
  await clock.advance(120_000);
  relay.faults = {};
  await clock.advance(25_000);
  expect(told(request)).toEqual([expect.stringContaining('"late"')]);
});

test("an input that can never serve gets an error at once", async () => {
  const { customer, send, told } = await openMarket({ run: untilAborted });
  const [note, parent] = [customer.sign(1, []), customer.request("echo")];
  const requests = ["note1abc", note.id, parent.id].map((ref) => customer.request("echo", [["i", ref, "job"]]));
  await send(note, parent, ...requests);
  await send(customer.sign(5, [["e", parent.id]]));
  expect(requests.flatMap((request) => told(request))).toEqual([
    expect.stringContaining("must be an event id"),
    expect.stringContaining("is not a job request"),
    expect.stringContaining('it ended as "cancelled"'),
  ]);
});
