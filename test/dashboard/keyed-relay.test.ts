import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { defineRunner } from "../../src/index.js";
import { startRelay } from "../../src/relay-server/server.js";
import { makeClient, shout } from "../client/rig.js";
import { freePort } from "../support/processes.js";
import { startWithDashboard } from "./rig.js";

test.each([
  ["alone", false],
  ["beside a relay that is down", true],
])("a relay's key is in no event, and results are delivered by that relay: %s", async (_, withOther) => {
  const relay = await startRelay();
  onTestFinished(() => relay.close());
  const relays = [`${relay.url}?key=hush`, ...(withOther ? [`ws://127.0.0.1:${await freePort()}`] : [])];
  const { join, api, read } = await startWithDashboard({ env: { NOSTR_RELAYS: relays.join() } });
  const parent = defineRunner({
    name: "Parent",
    meta: { kind: 5050, id: "parent", tags: ["tool"] },
    run: (ctx) => ctx.call("shout", { text: "a" }),
  });
  await join([shout(), parent]);
  await expect.poll(() => read("forms")).toHaveLength(2);

  const form = (await read("forms")).find(({ name }) => name === "Parent");
  const trial = await api(`forms/${form.id}`, { method: "POST", body: new FormData() });
  expect(await trial.text()).toContain('{"type":"result","text":"A"}');
  const client = makeClient({ relays });
  const job = await client.call(await client.find("shout"), { text: "b" });
  expect((await job.result()).content).toBe("B");
  await expect.poll(async () => (await read("jobs")).jobs.map(({ state }) => state)).toEqual(Array(3).fill("result"));

  const seen: { kind: number }[] = [];
  const socket = new WebSocket(relay.url).on("message", (data) => seen.push(...JSON.parse(String(data)).slice(2)));
  onTestFinished(() => socket.terminate());
  await once(socket, "open");
  socket.send(JSON.stringify(["REQ", "all", { since: 1 }]));
  const count = (wanted: number) => seen.filter(({ kind }) => kind === wanted).length;
  await expect.poll(() => [count(10_002), count(5003), count(5050)]).toEqual([2, 2, 1]);
  expect(seen.filter((event) => JSON.stringify(event).includes("hush")).map(({ kind }) => kind)).toEqual([]);
});
