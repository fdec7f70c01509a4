import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { Reader } from "../../examples/agents/reader.js";
import { ActingAgent } from "../../src/agent/index.js";
import { AddressGuard } from "../../src/index.js";
import { testPrograms } from "../e2e/stack.js";
import { MockModel } from "../support/mock-model.js";
import { openScene, until } from "./rig.js";

test.for([
  ["that the guard allows", new AddressGuard({ isPublic: () => true }), /Tea is ready.*Say briefly/s, 1],
  ["on a private address", undefined, /It failed/, 0],
] as const)("the reader, asked for a page %s", async ([, guard, reply, visits]) => {
  let count = 0;
  const server = createServer((_, response) => response.end(`Tea is ready ${++count}`)).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const model = await MockModel.start({ calls: [{ name: "fetchRequest", input: { url } }] });
  const { open, stranger, us } = await openScene();
  new ActingAgent(await open({ env: model.env, guard }), Reader).start();
  stranger.dm(us, `What is at ${url}?`);
  await stranger.received(reply);
  expect(count).toBe(visits);
});

test("the companion answers messages, follows back, and ends on Ctrl-C", async () => {
  const { relay, self, owner, stranger, us, published } = await openScene();
  const model = await MockModel.start("Gladly", "Gladly", "Gladly");
  const programs = testPrograms();
  const key = Buffer.from(self.secretKey).toString("hex");
  const settings = {
    ...model.env,
    NOSTR_RELAYS: relay.url,
    AGENT_SECRET_KEY: key,
    AGENT_OWNER: owner.pubkey,
    DATA_DIR: programs.dir(),
  };
  const program = programs.spawn("dist/examples/agents/companion.js", [], settings);
  await program.line(`Listening as ${us}`);
  stranger.dm(us, "Can you help?");
  stranger.publish(9, [["h", "general"]], "Anyone?");
  stranger.publish(3, [["p", us]]);
  owner.dm(us, "And me?");
  await owner.received(/^Gladly$/);
  await stranger.received(/^Gladly$/);
  await until(() => [...published(9), ...published(3)]).toMatchObject([
    { content: "Gladly" },
    { tags: [["p", stranger.pubkey]] },
  ]);
  expect(await program.end("SIGINT")).toEqual({ code: 0, signal: null });
});

test("the buyer is sent a message, pays for a job and replies with its result", async () => {
  const program = testPrograms().spawn("dist/examples/agents/buyer.js", []);
  expect(await program.exited, program.lines.join("\n")).toEqual({ code: 0, signal: null });
  expect(program.stdout).toEqual([
    "The agent replies: The keywords are: events, agents",
    expect.stringMatching(/^my-new-action_\w+: done, for 2000 msats$/),
  ]);
});
