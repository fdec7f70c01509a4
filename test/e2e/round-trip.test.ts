import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import NDK, { NDKEvent, NDKPrivateKeySigner } from "@nostr-dev-kit/ndk";
import { expect, onTestFinished, test, vi } from "vitest";
import WebSocket from "ws";
import { Customer } from "../support/customer.js";
import { foreignRelay } from "./foreign-relay.js";
import { AWKWARD_TEXT, builtInRelay, ECHO_NODE, testPrograms } from "./stack.js";

const QUERY = "Relays carry jobs, and relays carry results to relays.";
const TAGS = [
  ["param", "k", "2"],
  ["i", QUERY, "text", "", "query"],
  ["i", AWKWARD_TEXT, "text", "", "query"],
];
const FOUND = [{ query: QUERY, keywords: ["relays", "carry"] }, expect.objectContaining({ query: AWKWARD_TEXT })];

test("a request signed with nostr-tools comes back signed, through a relay, `openagents pool` and the example node", async () => {
  const programs = testPrograms();
  const url = await builtInRelay();
  const pool = await programs.pool({ NOSTR_RELAYS: url });
  const [node] = await Promise.all([programs.node(pool.address), programs.node(pool.address, ECHO_NODE)]);
  const customer = await Customer.connect(url);

  const request = customer.request("my-new-action", TAGS);
  const result = await customer.ask(request);
  expect(result).toMatchObject({ kind: 6003, pubkey: pool.pubkey });
  expect(JSON.parse(result.content)).toEqual(FOUND);
  const echoed = result.tags.find(([name]) => name === "request")?.[1] ?? "";
  expect(JSON.parse(echoed)).toEqual(JSON.parse(JSON.stringify(request)));
  await customer.feedback(request, "success");

  const plain = customer.request("my-new-action", [...TAGS.slice(0, 2), ["output", "text/plain"]]);
  expect((await customer.ask(plain)).content).toBe("relays, carry");
  expect((await customer.ask(customer.request("echo", [["i", AWKWARD_TEXT, "text"]]))).content).toBe(AWKWARD_TEXT);

  expect(await node.end("SIGINT")).toEqual({ code: 0, signal: null });
  expect(await pool.end("SIGINT")).toEqual({ code: 0, signal: null });
  expect(customer.outcomes(request)).toHaveLength(1);
});

test("NDK finds the example node on @nostr-relay/core, and gets its result", async () => {
  const programs = testPrograms();
  const url = await foreignRelay();
  const pool = await programs.pool({ NOSTR_RELAYS: url });
  await programs.node(pool.address);

  vi.stubGlobal("WebSocket", WebSocket);
  // With either of these on, NDK dials public relays.
  const ndk = new NDK({ explicitRelayUrls: [url], enableOutboxModel: false, autoConnectUserRelays: false });
  ndk.signer = NDKPrivateKeySigner.generate();
  onTestFinished(() => {
    for (const relay of ndk.pool.relays.values()) relay.disconnect();
    vi.unstubAllGlobals();
  });
  await ndk.connect();
  const first = (filter: object) => new Promise<NDKEvent>((onEvent) => ndk.subscribe(filter, { onEvent }));

  const announcement = await first({ kinds: [31990], "#k": ["5003"] });
  expect(JSON.parse(announcement.content)).toMatchObject({ name: "My Node", actions: [{ meta: { kind: 5003 } }] });

  const tags = [["param", "run-on", "my-new-action"], ["p", announcement.pubkey], ...TAGS];
  const request = new NDKEvent(ndk, { kind: 5003, content: "", tags });
  await request.sign();
  const [result] = await Promise.all([first({ kinds: [6003], "#e": [request.id] }), request.publish()]);
  expect([result.pubkey, result.verifySignature(false)]).toEqual([pool.pubkey, true]);
  expect(JSON.parse(result.content)).toEqual(FOUND);
});

test("POOL_ADDRESS=embedded serves a relay from one process, under a key that it keeps to itself", async () => {
  const programs = testPrograms();
  const url = await builtInRelay();
  const customer = await Customer.connect(url);
  const settings = { POOL_ADDRESS: "embedded", NOSTR_RELAYS: url, DATA_DIR: join(programs.dir(), "data") };

  const node = await programs.node(settings);
  const request = customer.request("my-new-action", TAGS);
  const result = await customer.ask(request);
  expect(JSON.parse(result.content)).toEqual(FOUND);
  expect(await node.end()).toEqual({ code: 0, signal: null });

  const whileAway = await customer.publish(customer.request("my-new-action", TAGS));
  await programs.node(settings);
  expect(await customer.outcome(whileAway)).toMatchObject({ kind: 6003, pubkey: result.pubkey });
  expect(customer.outcomes(request)).toHaveLength(1);

  const mode = (name: string) => statSync(join(settings.DATA_DIR, name)).mode & 0o777;
  const keys = readdirSync(settings.DATA_DIR).filter((name) => name.endsWith(".key"));
  expect([mode("."), ...new Set(keys.map(mode))]).toEqual([0o700, 0o600]);
});
