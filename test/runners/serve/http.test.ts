import { once } from "node:events";
import { serve } from "@hono/node-server";
import { expect, onTestFinished, test } from "vitest";
import { httpRunner } from "../../../runners/index.js";
import { runRunner } from "../../../src/testing/index.js";
import { AWKWARD, BYTES } from "./inputs.js";

/** Runs one job against a real HTTP server, and returns the outcome with the requests that the server got. */
async function run(answer, input = { text: "a" }, options = {}) {
  const requests: Request[] = [];
  const fetch = (request) => answer(request, requests.push(request));
  const server = serve({ fetch, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false });
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}/api`;
  return { ...(await runRunner(httpRunner({ name: "api", url, ...options }), input)), requests };
}

test("the input arrives as JSON, with the operator's headers and no others", async () => {
  const text = AWKWARD.join("");
  const echo = async (request) => Response.json(await request.json());
  const { result, requests } = await run(echo, { text }, { headers: { Authorization: "Bearer k" } });
  expect(JSON.parse(result)).toEqual({ text });
  const headers = Object.fromEntries(requests[0].headers);
  expect(headers).toMatchObject({ authorization: "Bearer k", "content-type": "application/json" });
  expect(headers).not.toHaveProperty("x-injected");
});

test("429 and 5xx are retried under one Idempotency-Key, but not for ever", async () => {
  const status = (status) => new Response("ok", { status, headers: { "retry-after": "0" } });
  const { result, requests } = await run((_, nth) => status([429, 503, 200][nth - 1]));
  expect([result, requests.length]).toEqual(["ok", 3]);
  expect([...new Set(requests.map(({ headers }) => headers.get("idempotency-key")))]).toEqual([
    expect.stringMatching(/^[0-9a-f]{64}$/),
  ]);
  expect(await run(() => status(500))).toMatchObject({ error: expect.any(String), requests: { length: 4 } });
});

test.each([
  [422, "refused the input, with HTTP status 422"],
  [401, "log has the cause"],
  [307, "log has the cause"],
])("%s is not retried or followed, and its body stays private", async (status, told) => {
  const { error, requests } = await run(() => new Response("key=secret", { status, headers: { location: "/other" } }));
  expect([error, requests.length]).toEqual([expect.stringContaining(told), 1]);
  expect(error).not.toContain("secret");
});

test("a text is decoded by its charset, and bounded", async () => {
  const latin = () =>
    new Response(Uint8Array.of(99, 233), { headers: { "content-type": "text/plain; charset=latin1" } });
  expect((await run(latin)).result).toBe("cé");
  expect((await run(latin, undefined, { maxOutputBytes: 1 })).error).toContain("limit of 1 bytes");
});

test("a file goes in as a form, and comes back as a file", async () => {
  const sockets = { in: { image: { type: "file" }, size: { type: "integer" } } };
  const answer = async (request) => {
    const form = await request.formData();
    return new Response((await form.get("image").arrayBuffer()).slice(0, Number(form.get("size"))), {
      headers: { "content-type": "image/png" },
    });
  };
  const { file } = await run(answer, { image: new Blob([BYTES]), size: 3 }, { sockets });
  expect([file.type, new Uint8Array(await file.arrayBuffer())]).toEqual(["image/png", BYTES.slice(0, 3)]);
});
