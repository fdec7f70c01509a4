import { once } from "node:events";
import { fetchRelayInformation } from "nostr-tools/nip11";
import { finalizeEvent, generateSecretKey } from "nostr-tools/pure";
import { Relay as NostrToolsRelay, useWebSocketImplementation } from "nostr-tools/relay";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { SetupError } from "../../src/base/errors.js";
import { startRelay } from "../../src/relay-server/server.js";

useWebSocketImplementation(WebSocket);

async function start(options?: Parameters<typeof startRelay>[0]) {
  const relay = await startRelay(options);
  onTestFinished(relay.close);
  return relay;
}

async function dial(url: string) {
  const socket = new WebSocket(url);
  const received: unknown[][] = [];
  socket.on("message", (data) => received.push(JSON.parse(data.toString())));
  await once(socket, "open");
  const ask = async (...message: unknown[]) => {
    socket.send(JSON.stringify(message));
    await once(socket, "message");
    return received.at(-1);
  };
  return { socket, received, ask };
}

function note(content: string, kind = 1) {
  return finalizeEvent({ kind, content, tags: [], created_at: 1 }, generateSecretKey());
}

test("nostr-tools publishes, and reads stored and live events unchanged", async () => {
  const { url } = await start();
  expect(url).toMatch(/^ws:\/\/127\.0\.0\.1:\d+$/);
  const [writer, reader] = await Promise.all([NostrToolsRelay.connect(url), NostrToolsRelay.connect(url)]);
  const [stored, live] = [note('"quoted"\n\0 🦩 \ud800'), note("live")];
  await writer.publish(stored);

  const seen: string[] = [];
  await new Promise<void>((oneose) => {
    reader.subscribe([{ kinds: [1] }], { onevent: ({ content }) => seen.push(content), oneose });
  });
  await writer.publish(live);
  await expect.poll(() => seen).toEqual([stored.content, live.content]);
  await expect(writer.publish({ ...live, content: "forged" })).rejects.toThrow("invalid: the id or the signature");
});

test("the NIP-11 document shows the limits in force, to any origin", async () => {
  const { url } = await start({ limits: { subscriptionsPerConnection: 7 } });
  expect(await fetchRelayInformation(url)).toMatchObject({
    supported_nips: [1, 9, 11, 40],
    limitation: { max_subscriptions: 7, max_message_length: 2_097_152, max_limit: 5000 },
  });
  const page = await fetch(url.replace("ws", "http"));
  expect(page.headers.get("access-control-allow-origin")).toBe("*");
  expect(await page.text()).toContain("Nostr relay");
});

test("a port in use is a setup error, and closing frees the port and ends connections", async () => {
  const first = await start();
  const port = Number(new URL(first.url).port);
  await expect(startRelay({ port })).rejects.toEqual(
    new SetupError(`The relay cannot listen on port ${port}: it is in use. Choose another port.`),
  );
  const { socket } = await dial(first.url);
  await Promise.all([first.close(), once(socket, "close")]);
  expect((await start({ port })).url).toBe(first.url);
});

test("a large event is refused by its id, and a huge one ends only its own connection", async () => {
  const { url } = await start({ limits: { messageBytes: 1000 } });
  const [client, other] = await Promise.all([dial(url), dial(url)]);
  const large = note("é".repeat(500));
  expect(await client.ask("EVENT", large)).toEqual([
    "OK",
    large.id,
    false,
    expect.stringMatching(/^invalid: .* 1000 bytes/),
  ]);
  client.socket.send("x".repeat(4001));
  expect((await once(client.socket, "close"))[0]).toBe(1009);
  expect(await other.ask("REQ", "all", {})).toEqual(["EOSE", "all"]);
});

test("a connection past the limit is refused until another ends", async () => {
  const { url } = await start({ limits: { connections: 1 } });
  const { socket } = await dial(url);
  await expect(dial(url)).rejects.toThrow("503");
  socket.close();
  await expect.poll(() => dial(url)).toBeDefined();
});

test("a client that stops reading is cut off with the reason, and the others are served", async () => {
  const { url } = await start({ verify: () => true, limits: { sendBufferBytes: 100_000 } });
  const [slow, writer] = await Promise.all([dial(url), dial(url)]);
  await slow.ask("REQ", "all", {});
  slow.socket.pause();

  // Far more than the kernel's buffers hold.
  const count = 64;
  const event = { ...note("", 20_000), content: "x".repeat(1_000_000) };
  for (let sent = 0; sent < count; sent++) expect(await writer.ask("EVENT", event)).toEqual(["OK", event.id, true, ""]);

  slow.socket.resume();
  const [code, reason] = await once(slow.socket, "close");
  expect([code, reason.toString()]).toEqual([1008, expect.stringMatching(/^rate-limited: /)]);
  expect(slow.received.length).toBeLessThan(count);
});
