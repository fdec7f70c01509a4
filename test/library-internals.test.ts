// Each test pins a behaviour that we rely on and that its library does not promise. If one fails after an upgrade, fix
// the file that its title names. The database drivers' tests do the same for theirs.
import { once } from "node:events";
import type { Http2Session } from "node:http2";
import { setImmediate } from "node:timers/promises";
import { Client, credentials, Server, ServerCredentials } from "@grpc/grpc-js";
import { Ajv } from "ajv";
import JSON5 from "json5";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { parseHtml } from "../runners/document-retrieval/dom.js";
import { systemClock } from "../src/base/clock.js";
import { Beacon } from "../src/mandate/beacon.js";
import { widenStream } from "../src/pool/grpc/widen-stream.js";
import { readEach } from "../src/rpc/backpressure.js";
import { WINDOW_BYTES } from "../src/rpc/channel.js";
import { parseMustache } from "../src/template/expand.js";
import { startBeacon } from "./mandate/beacon.js";

test("rpc/backpressure.ts: a gRPC call's read-ahead is set by its stream's private state", async () => {
  const same = (bytes) => bytes;
  const method = {
    path: "/Test/stream",
    requestStream: false,
    responseStream: true,
    requestDeserialize: same,
    responseSerialize: same,
  };
  const server = new Server();
  onTestFinished(() => server.forceShutdown());
  const stream = (call) => {
    for (let count = 0; count < 10; count++) call.write(Buffer.alloc(1));
    call.end();
  };
  server.addService({ stream: method }, { stream });
  const port = await new Promise((resolve) =>
    server.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (_, bound) => resolve(bound)),
  );
  const client = new Client(`127.0.0.1:${port}`, credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
  onTestFinished(() => client.close());
  const decode = vi.fn(same);
  const call = client.makeServerStreamRequest(method.path, same, decode, Buffer.alloc(0));

  let taken = 0;
  for await (const _ of readEach(call)) {
    taken++;
    // Gives the call several turns of the event loop in which to read ahead.
    for (let turn = 0; turn < 5; turn++) await setImmediate();
    expect(decode.mock.calls.length).toBeLessThanOrEqual(taken + 1);
  }
  expect([taken, call.readableHighWaterMark]).toEqual([10, 0]);
});

test("mandate/beacon.ts: tlock-js's inner modules decrypt what it encrypts with a client that has only a chain", async () => {
  const beacon = new Beacon((await startBeacon()).url, systemClock);
  const until = Date.now() - 60_000;
  const open = await beacon.opener(until);
  expect(await open(await beacon.seal("yes", until))).toBe("yes");
});

test("relay-client/dial.ts: ws passes `lookup` on, and writes to the socket of its upgrade response", async () => {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  onTestFinished(() => server.close());
  await once(server, "listening");
  const lookup = vi.fn((_host, _options, callback) => callback(null, [{ address: "127.0.0.1", family: 4 }]));
  const socket = new WebSocket(`ws://localhost:${server.address().port}`, { lookup });
  onTestFinished(() => socket.terminate());
  const [[response]] = await Promise.all([once(socket, "upgrade"), once(socket, "open")]);
  expect(lookup).toHaveBeenCalled();

  response.socket.cork();
  socket.send("held back");
  expect(response.socket.writableLength).toBeGreaterThan(0);
});

test("template/expand.ts: mustache's parser returns tokens of this shape", () => {
  const any = expect.any(Number);
  expect(parseMustache("a{{b}}{{{c}}}{{#d}}e{{/d}}{{^f}}{{/f}}")).toEqual([
    ["text", "a", any, any],
    ["name", "b", any, any],
    ["&", "c", any, any],
    ["#", "d", any, any, [["text", "e", any, any]], any],
    ["^", "f", any, any, [], any],
  ]);
});

test("template/event-skeleton.ts: a JSON5 error has the number of its line", () => {
  expect(() => JSON5.parse("{\n\n?")).toThrow(expect.objectContaining({ lineNumber: 3 }));
});

test("template/socket-validator.ts: Ajv tells compiled patterns apart by their toString", () => {
  const passesSecondPattern = (nameOf: (source: string) => string) => {
    const regExp = (source) => ({ test: (text) => text === source, toString: () => nameOf(source) });
    const ajv = new Ajv({ strict: false, code: { regExp: Object.assign(regExp, { code: "regExp" }) } });
    return ajv.validate({ properties: { a: { pattern: "a" }, b: { pattern: "b" } } }, { a: "a", b: "b" });
  };
  expect([passesSecondPattern((source) => source), passesSecondPattern(() => "same")]).toEqual([true, false]);
});

test("document-retrieval/dom.ts: domino's lists can be iterated, and `children` shows a change", () => {
  const document = parseHtml("<div><p>a</p><p>b</p></div><svg><g>c</g><g>d</g></svg>");
  expect([...document.getElementsByTagName("p")]).toHaveLength(2);
  const rest = [...document.querySelectorAll("div, svg")].map((parent) => {
    parent.children[0].remove();
    return parent.children[0].textContent;
  });
  expect(rest).toEqual(["b", "d"]);
  expect([...document.querySelectorAll("p")]).toHaveLength(1);
});

test("pool/grpc/widen-stream.ts: a server's call has its HTTP/2 stream, and keeps the order of writes that overlap", async () => {
  const same = (bytes) => bytes;
  const method = {
    path: "/Test/join",
    requestStream: true,
    responseStream: true,
    requestDeserialize: same,
    responseSerialize: same,
  };
  const server = new Server();
  onTestFinished(() => server.forceShutdown());
  const sent = Array.from({ length: 100 }, (_, index) => Buffer.alloc(30_000, index));
  let session: Http2Session;
  function join(call) {
    widenStream(call);
    session = call.call.stream.session;
    for (const message of sent) call.write(message);
  }
  server.addService({ join: method }, { join });
  const port = await new Promise((resolve) =>
    server.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (_, bound) => resolve(bound)),
  );
  const client = new Client(`127.0.0.1:${port}`, credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
  onTestFinished(() => client.close());
  const received: number[] = [];
  const call = client.makeBidiStreamRequest(method.path, same, same).on("error", () => {});
  call.on("data", (message) => received.push(message[0]));
  await expect.poll(() => received).toEqual(sent.map((message) => message[0]));
  await expect.poll(() => session.localSettings.initialWindowSize).toBe(WINDOW_BYTES);
});
