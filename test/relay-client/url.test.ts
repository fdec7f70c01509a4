import { expect, test } from "vitest";
import { relayUrl } from "../../src/relay-client/url.js";

test.each([
  [" WSS://Relay.Example/ \n", "wss://relay.example"],
  ["wss://relay.example:443", "wss://relay.example"],
  ["ws://relay.example:7777//Inbox/#top", "ws://relay.example:7777/Inbox"],
  ["wss://relay.example/?key=A", "wss://relay.example?key=A"],
  ["ws://[::1]:7777/", "ws://[::1]:7777"],
])("writes %j as %s", (text, normal) => {
  expect([relayUrl(text), relayUrl(normal)]).toEqual([normal, normal]);
});

test.each([
  "",
  "relay.example",
  "https://relay.example",
  "ws+unix:/a",
  "wss://",
  "wss://a b",
  "ws://a:99999",
  "ws://me:pw@a",
])("takes %j for no relay's address", (text) => expect(relayUrl(text)).toBeUndefined());

test("takes no address that is over 512 characters once it is encoded", () => {
  expect(relayUrl(`ws://a/${"x".repeat(505)}`)).toHaveLength(512);
  expect(relayUrl(`ws://a/${"é".repeat(100)}`)).toBeUndefined();
});
