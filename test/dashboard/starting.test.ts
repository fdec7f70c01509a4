import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startRelay } from "../../src/relay-server/server.js";
import { COMMAND, EXAMPLE_NODE, Programs, ROOT } from "../support/processes.js";

test.each([
  ["a pool", COMMAND, ["pool"], { POOL_HTTP_PORT: "0", POOL_GRPC_BINDING_PORT: "0" }],
  ["an embedded pool", EXAMPLE_NODE, [], { POOL_HTTP_PORT: "0", POOL_ADDRESS: "embedded" }],
  ["the sandbox", COMMAND, ["sandbox", join(ROOT, EXAMPLE_NODE)], {}],
])("%s prints a link that works, and ends though the page is connected", async (_, script, args, settings) => {
  const relay = await startRelay();
  onTestFinished(() => relay.close());
  const programs = new Programs();
  onTestFinished(() => programs.close());
  const program = programs.spawn(script, args, { NOSTR_RELAYS: relay.url, ...settings });
  const [, origin = "", token] = /(http:\S+)#token=(\w+)/.exec(await program.line("The dashboard is at")) ?? [];
  expect(await (await fetch(origin)).text()).toContain("<title>OpenAgents pool</title>");
  expect((await fetch(`${origin}api/status`, { headers: { authorization: `Bearer ${token}` } })).status).toBe(200);
  expect(await program.end()).toEqual({ code: 0, signal: null });
});
