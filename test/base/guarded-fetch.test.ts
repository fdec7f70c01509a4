import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { AddressGuard, BlockedAddressError } from "../../src/base/address-guard.js";
import { guardedFetch } from "../../src/base/guarded-fetch.js";

async function serve(listener: RequestListener = (request, response) => request.pipe(response)) {
  const server = createServer(listener);
  const seen = { port: 0, connections: 0 };
  server.on("connection", () => seen.connections++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  seen.port = (server.address() as AddressInfo).port;
  return seen;
}

const redirectTo = (location: string) => serve((_, response) => response.writeHead(302, { location }).end());
const resolve = async () => ["127.0.0.1"];
const trusting = () => guardedFetch(new AddressGuard({ resolve, isPublic: () => true }));

/** Loopback passes for a public address once, and is private from then on. */
function trustingOnce() {
  let checks = 0;
  return guardedFetch(new AddressGuard({ resolve, isPublic: () => checks++ === 0 }));
}

const HOSTS = ["127.0.0.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "site.test"];

test.each(HOSTS)("does not connect to loopback as %s", async (host) => {
  const server = await serve();
  const fetch = guardedFetch(new AddressGuard({ resolve }));
  await expect(fetch(`http://${host}:${server.port}`)).rejects.toThrow(BlockedAddressError);
  await expect(fetch(new Request(`https://${host}:${server.port}`))).rejects.toThrow("not a public address");
  expect(server.connections).toBe(0);
});

test.each(HOSTS)("does not follow a redirect to %s once that is private", async (host) => {
  const inner = await serve();
  const outer = await redirectTo(`http://${host}:${inner.port}`);
  await expect(trustingOnce()(`http://site.test:${outer.port}`)).rejects.toThrow(BlockedAddressError);
  expect([outer.connections, inner.connections]).toEqual([1, 0]);
});

test("is fetch for a public address: requests, forms, redirects and signals", async () => {
  const fetch = trusting();
  const url = `http://site.test:${(await serve()).port}/`;
  const echoed = await fetch(new Request(url, { method: "POST", body: "hello" }));
  expect(echoed).toBeInstanceOf(Response);
  expect(await echoed.text()).toBe("hello");

  const body = new FormData();
  body.set("field", "value");
  expect(await (await fetch(new URL(url), { method: "POST", body })).text()).toContain('name="field"');
  expect((await fetch(`http://site.test:${(await redirectTo(url)).port}`)).url).toBe(url);
  await expect(fetch(url, { signal: AbortSignal.abort(new Error("enough")) })).rejects.toThrow("enough");
});

test("fetches nothing but http and https, even by a redirect", async () => {
  await expect(trusting()("data:text/plain,hello")).rejects.toThrow("starts with data:");
  await expect(trusting()(import.meta.url)).rejects.toThrow("starts with file:");
  const { port } = await redirectTo("data:text/plain,hello");
  await expect(trusting()(`http://site.test:${port}`)).rejects.toMatchObject({
    cause: { message: expect.stringContaining("scheme") },
  });
});
