import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { AddressGuard } from "../../src/base/address-guard.js";
import { dialTrusted, guardedDial } from "../../src/relay-client/dial.js";
import { ids, rig } from "./rig.js";

async function onLoopback(dial = dialTrusted) {
  const parts = rig({ dial });
  await parts.relay.listen();
  onTestFinished(() => parts.relay.close());
  return { ...parts, link: parts.linkTo(parts.relay.url), port: new URL(parts.relay.url).port };
}

const resolve = async () => ["127.0.0.1"];

test("carries a burst both ways under back-pressure, survives a restart, and closes its socket", async () => {
  const { link, relay, clock, event, events, follow } = await onLoopback();
  relay.faults.auth = "required";
  const got = follow({ event: () => new Promise(setImmediate) }, undefined, link);
  await expect.poll(() => got.caughtUp).toHaveLength(1);
  const sent = events(256, () => ({ content: '"\n\0😀' }));
  expect(await Promise.all(sent.map((event) => link.publish(event)))).toEqual(Array(256).fill({ status: "accepted" }));
  await expect.poll(() => got.live).toEqual(sent);

  relay.restart();
  relay.add(event());
  await expect.poll(() => link.connected).toBe(false);
  await clock.advance(500);
  await expect.poll(() => got.caughtUp).toHaveLength(2);
  expect(ids(got.backlog)).toEqual(ids(relay.stored()));
  link.close();
  await expect.poll(() => relay.connections).toBe(0);
});

test.each([
  [{ handshake: "429" }, "retry", "429"],
  [{ handshake: "reset" }, "retry", "hang up"],
  [{ sizeLimit: { bytes: 100, manner: "close-1009" } }, "refused", "too large"],
] as const)("tells the link of %j", async (faults, status, words) => {
  const { link, relay, event } = await onLoopback();
  relay.faults = faults;
  expect(await link.publish(event())).toEqual({ status, reason: expect.stringContaining(words) });
});

test("gives up a handshake that hangs", async () => {
  const { link, relay, event, within } = await onLoopback();
  relay.faults.handshake = "hang";
  const receipt = link.publish(event());
  await expect.poll(() => relay.dials).toBe(1);
  expect(await within(10_000, receipt)).toEqual({ status: "retry", reason: "no handshake within 10 s" });
});

test("skips a stored event of more than 4 MiB, and keeps the connection", async () => {
  const { link, relay, event, follow } = await onLoopback();
  const small = event();
  relay.add(small);
  relay.faults.inject = [event({ content: "x".repeat(4 * 2 ** 20) })];
  const got = follow({}, undefined, link);
  await expect.poll(() => got.caughtUp).toHaveLength(1);
  expect([got.backlog, relay.dials]).toEqual([[small], 1]);
});

test("drops a stranger's relay that sends a message over 4 MiB", async () => {
  const { link, relay, event } = await onLoopback(
    guardedDial(new AddressGuard({ isPublic: (ip) => ip === "127.0.0.1" })),
  );
  relay.faults.inject = [event({ content: "x".repeat(4 * 2 ** 20) })];
  await expect(link.query({})).rejects.toThrow("Max payload size exceeded");
});

test.each(["127.0.0.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "relay.test"])(
  "a stranger cannot reach loopback as %s",
  async (host) => {
    const { linkTo, relay, port, event, clock } = await onLoopback(guardedDial(new AddressGuard({ resolve })));
    const receipt = linkTo(`ws://${host}:${port}`).publish(event());
    await clock.advance(0);
    expect(await receipt).toEqual({
      status: "refused",
      reason: expect.stringContaining("not a public address"),
      blocked: true,
    });
    expect(relay.dials).toBe(0);
  },
);

test("a stranger's public relay is reached, but not through a redirect", async () => {
  const guard = new AddressGuard({ resolve, isPublic: (address) => address === "127.0.0.1" });
  const { linkTo, relay, port, event } = await onLoopback(guardedDial(guard));
  const server = createServer((_, response) => response.writeHead(302, { location: relay.url }).end());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const redirected = await linkTo(`ws://relay.test:${(server.address() as AddressInfo).port}`).publish(event());
  expect([redirected, relay.dials]).toEqual([{ status: "retry", reason: expect.stringContaining("302") }, 0]);
  expect(await linkTo(`ws://relay.test:${port}`).publish(event())).toEqual({ status: "accepted" });
});
