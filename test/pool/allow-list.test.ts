import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { getPublicKey, nip19 } from "nostr-tools";
import { expect, onTestFinished, test } from "vitest";
import { MINUTE, SECOND } from "../../src/base/clock.js";
import { defineRunner } from "../../src/index.js";
import { AllowListFile } from "../../src/pool/allow-list/file.js";
import { AllowListRules } from "../../src/pool/allow-list/rules.js";
import { AllowListService } from "../../src/pool/allow-list/service.js";
import { Customer } from "../support/customer.js";
import { FakeClock } from "../support/fake-clock.js";
import { makeNode, recordingLog, scratchDir, startRig } from "../support/rig.js";

const YES = { authorized: true };
const NO = { authorized: false };
const TOKEN = randomBytes(32);
const ID = getPublicKey(TOKEN);
const NPUB = nip19.npubEncode(ID);
const POLLING = { getPendingJobs: YES, acceptJob: YES, completeJob: YES };
const echo = () => defineRunner({ name: "echo", run: async () => "done" });

function listFile(list: object) {
  const path = join(scratchDir(), "auth.json");
  const save = (changed: object | string) =>
    writeFileSync(path, typeof changed === "string" ? changed : JSON.stringify(changed));
  save(list);
  return { path, save };
}

async function listService(answer: (query: URLSearchParams, response: ServerResponse) => void) {
  const asked: string[] = [];
  const server = createServer(({ url = "" }, response) => {
    asked.push(url);
    answer(new URL(url, "http://service").searchParams, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { asked, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

test.each([
  [{}, "getJob", false],
  [{ "*": { "*": YES } }, "getJob", true],
  [{ [ID]: { cacheGet: YES } }, "getJob", false],
  [{ [ID]: { cacheGet: YES }, "*": { getJob: YES } }, "getJob", true],
  [{ [ID]: { "*": NO }, "*": { getJob: YES } }, "getJob", false],
  [{ [ID]: { "*": YES, getJob: NO } }, "getJob", false],
  [{ [` ${NPUB.toUpperCase()} `]: { GETJOB: YES } }, "getJob", true],
  [{ [NPUB]: { getJob: NO }, [ID.toUpperCase()]: { getJob: YES } }, "getJob", false],
  [{ [ID]: { join: YES, submitEvent: YES } }, "join", true],
  [{ [ID]: POLLING, "*": { "*": NO } }, "join", true],
  [{ [ID]: { getPendingJobs: YES } }, "join", false],
  [{ [ID]: { "*": YES, getPendingJobs: NO } }, "join", false],
  [{ [ID]: { "*": YES, join: NO } }, "join", false],
  [{ [ID]: { "*": NO }, "*": { join: YES } }, "join", false],
  [{ "*": { submitJobRequestEvent: YES } }, "join", false],
])("the closest rule decides (%#)", (list, action, verdict) => {
  expect(new AllowListRules(JSON.stringify(list)).allows(ID, action)).toBe(verdict);
});

test("a list may be saved with a byte order mark, CRLF, comments and last commas", () => {
  const text = `\uFEFF{\r\n  // The office\r\n  "${ID}": { "*": { "authorized": true, }, },\r\n\r\n}\r\n`;
  expect(new AllowListRules(text).allows(ID, "getJob")).toBe(true);
});

test.each([
  ["", "not JSON"],
  ['{\n"*": {]', "at 2:7"],
  ["{\0}\0", "Save it as UTF-8"],
  ["[]", "must be an object"],
  ['{"*": true}', "The entry for * must be an object"],
  ['{"*": {"submitJobRequest": {"authorized": false}}}', '"submitJobRequest", which is no call'],
  ['{"*": {"*": {"authorized": "false"}}}', 'must be { "authorized": true }'],
  [`{"*": {}, "${nip19.nsecEncode(TOKEN)}": {}}`, /^The name of entry 2 must be \* or a public key: [^1]*$/],
  ['{"npub1typo": {}}', "entry 1"],
])("the list %j is refused with its cause", (text, cause) => {
  expect(() => new AllowListRules(text)).toThrow(cause);
});

test("a file is read again when it changes, and lets nobody in while it is broken or gone", async () => {
  const { path, save } = listFile({ [ID]: { "*": YES } });
  const clock = new FakeClock();
  const { log, lines } = recordingLog();
  const list = new AllowListFile(path, clock, log);
  const verdict = () => clock.advance(SECOND).then(() => list.allows(ID, "getJob"));
  expect(await verdict()).toBe(true);
  save("{");
  await expect(verdict()).rejects.toThrow("not JSON");
  await expect(verdict()).rejects.toThrow("not JSON");
  expect(lines.filter((line) => line.includes("not JSON"))).toHaveLength(1);
  save({ [ID]: { "*": YES } });
  expect(await verdict()).toBe(true);
  save({});
  expect(await verdict()).toBe(false);
  rmSync(path);
  await expect(verdict()).rejects.toThrow("no such file");
  await expect(startRig({ env: { POOL_AUTH_SERVICE: path } })).rejects.toThrow(`${path} (POOL_AUTH_SERVICE)`);
});

test("a service is asked once a minute for each id and call, and its failure is no answer", async () => {
  let status = 200;
  const { url, asked } = await listService((query, response) => {
    const method = query.get("method") ?? "";
    if (status) response.writeHead(status).end(JSON.stringify({ [ID]: { [method]: method in POLLING ? YES : NO } }));
  });
  const clock = new FakeClock();
  const { log, lines } = recordingLog();
  const list = new AllowListService(`${url}/auth?key=hush`, clock, log);
  expect(await Promise.all([list.allows(ID, "acceptJob"), list.allows(ID, "acceptJob")])).toEqual([true, true]);
  expect(asked).toEqual([`/auth/?key=hush&id=${ID}&method=acceptJob`]);
  expect(await list.allows(ID, "getJob")).toBe(false);
  expect(await list.allows(ID, "join")).toBe(true);

  status = 500;
  expect(await list.allows(ID, "acceptJob")).toBe(true);
  await clock.advance(MINUTE);
  await expect(list.allows(ID, "acceptJob")).rejects.toThrow("status 500");
  status = 0;
  await clock.advance(SECOND);
  await expect(Promise.all([list.allows(ID, "acceptJob"), clock.advance(5 * SECOND)])).rejects.toThrow("No answer");
  status = 403;
  await clock.advance(SECOND);
  expect(await list.allows(ID, "acceptJob")).toBe(false);
  expect(lines.join()).not.toContain("hush");
});

test("calls are refused if a service denies them, and unavailable while it fails", async () => {
  const { url } = await listService((query, response) => {
    response.writeHead(query.get("method") === "cacheGet" ? 500 : 200).end(JSON.stringify({ [ID]: { "*": YES } }));
  });
  const rig = await startRig({ env: { POOL_AUTH_SERVICE: `json:${url}` } });
  expect(await rig.connector(TOKEN).discoverNearbyNodes({}, {})).toEqual({ nodes: [] });
  await expect(rig.connector().discoverNearbyNodes({}, {})).rejects.toMatchObject({ code: "UNAUTHENTICATED" });
  const read = rig.connector(TOKEN).cacheGet({}, {})[Symbol.asyncIterator]().next();
  await expect(read).rejects.toMatchObject({ code: "UNAVAILABLE" });
});

test("a node joins once it is listed and leaves when it is removed, and a denied customer gets nothing", async () => {
  const customers = { "*": { submitJobRequestEvent: YES } };
  const { path, save } = listFile(customers);
  const rig = await startRig({ env: { POOL_AUTH_SERVICE: `json:${path}` } });
  const denied = await Customer.connect(rig.relay.url);
  const { log, lines } = recordingLog();
  const env = { DATA_DIR: scratchDir(), POOL_ADDRESS: `127.0.0.1:${rig.pool.port}`, NODE_TOKEN: TOKEN.toString("hex") };
  const joined = makeNode(echo()).start({ env, log });
  const refusals = () => lines.filter((line) => line.includes(`does not let the node ${ID} call join`));
  await expect.poll(refusals).toHaveLength(1);

  save({ ...customers, [NPUB]: POLLING, [denied.pubkey]: { "*": NO } });
  await joined;
  const request = await denied.publish(denied.request("echo"));
  expect(await rig.customer.ask(rig.customer.request("echo"))).toMatchObject({ content: "done" });

  save(customers);
  await expect.poll(refusals).toHaveLength(2);
  expect(rig.poolLines.join()).toContain("A node has left.");
  expect(denied.answers(request)).toEqual([]);
});

test("an embedded pool lets in its own node, whatever the list says, and the list's customers", async () => {
  const rig = await startRig();
  const denied = await Customer.connect(rig.relay.url);
  const { path } = listFile({ [rig.customer.pubkey]: { "*": YES } });
  await rig.join([echo()], { POOL_ADDRESS: "embedded", NOSTR_RELAYS: rig.relay.url, POOL_AUTH_SERVICE: path });
  const request = await denied.publish(denied.request("echo"));
  expect(await rig.customer.ask(rig.customer.request("echo"))).toMatchObject({ content: "done" });
  expect(denied.answers(request)).toEqual([]);
});

test("the pool's own requests need no rule", async () => {
  const rig = await startRig({ env: { POOL_AUTH_SERVICE: listFile({ [ID]: { "*": YES } }).path } });
  await rig.join([echo()], { NODE_TOKEN: TOKEN.toString("hex") });
  const { id } = await rig.connector(TOKEN).requestJob({ runOn: "echo" }, {});
  const { results } = await rig.connector(TOKEN).getJob({ jobId: id, wait: 30_000 }, {});
  expect(results).toMatchObject([{ result: { content: "done" } }]);
});
