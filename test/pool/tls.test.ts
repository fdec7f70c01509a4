import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { defineRunner } from "../../src/index.js";
import { openPoolConnection } from "../../src/node/pool/connection.js";
import { nodeSettings } from "../../src/node/settings.js";
import { portSettings } from "../../src/pool/grpc/settings.js";
import { recordingLog, scratchDir, startRig } from "../support/rig.js";

const dir = mkdtempSync(join(tmpdir(), "openagents-"));
const file = (name: string) => join(dir, name);
const SERVER = { POOL_GRPC_SERVER_CRT: file("pool.crt"), POOL_GRPC_SERVER_KEY: file("pool.key") };
const TRUSTING = { POOL_ADDRESS: "localhost", POOL_CA_CRT: file("ca.crt") };
const shows = (name: string) => ({ NODE_CRT: file(`${name}.crt`), NODE_KEY: file(`${name}.key`) });

function certify(name: string, more = "") {
  const key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
  const command = `req -x509 ${key} -subj /CN=${name} -keyout ${name}.key -out ${name}.crt ${more}`;
  execFileSync("openssl", command.trim().split(" "), { cwd: dir, stdio: "pipe" });
}

beforeAll(() => {
  const signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:false";
  certify("ca");
  certify("stranger");
  certify("pool", `${signed} -addext subjectAltName=DNS:localhost`);
  certify("node", signed);
});
afterAll(() => rmSync(dir, { recursive: true }));

/** Whether a node with these settings gets an answer. */
async function reaches(port: number, settings: Record<string, string>) {
  const env = { DATA_DIR: scratchDir(), POOL_PORT: String(port), ...settings };
  const { connector, close } = await openPoolConnection(nodeSettings(env), env, recordingLog().log);
  const answer = await connector.discoverNearbyNodes({}, {}).catch(({ code }) => code);
  await close();
  expect(answer).toBeOneOf(["UNAVAILABLE", { nodes: [] }]);
  return answer !== "UNAVAILABLE";
}

test("a node reaches a pool over TLS only if it trusts its certificate, under that name", async () => {
  const { port } = (await startRig({ env: SERVER })).pool;
  expect(await reaches(port, TRUSTING)).toBe(true);
  expect(await reaches(port, { POOL_ADDRESS: "localhost" })).toBe(false);
  expect(await reaches(port, { POOL_ADDRESS: "localhost", POOL_SSL: "true" })).toBe(false);
  expect(await reaches(port, { ...TRUSTING, POOL_CA_CRT: file("stranger.crt") })).toBe(false);
  expect(await reaches(port, { ...TRUSTING, POOL_ADDRESS: "127.0.0.1" })).toBe(false);
});

test("under mutual TLS, only a node that the authority has certified runs jobs", async () => {
  const oneLine = readFileSync(file("ca.crt"), "utf8").replaceAll("\n", "\\n");
  const rig = await startRig({ env: { ...SERVER, POOL_GRPC_CA_CRT: oneLine } });
  expect(await reaches(rig.pool.port, TRUSTING)).toBe(false);
  expect(await reaches(rig.pool.port, { ...TRUSTING, ...shows("stranger") })).toBe(false);
  await rig.join([defineRunner({ name: "echo", run: async () => "done" })], { ...TRUSTING, ...shows("node") });
  expect(await rig.customer.ask(rig.customer.request("echo"))).toMatchObject({ content: "done" });
});

test.each([
  [{ POOL_GRPC_SERVER_CRT: file("pool.crt") }, "go together"],
  [{ POOL_GRPC_CA_CRT: file("ca.crt") }, "asks for mutual TLS"],
  [{ ...SERVER, POOL_GRPC_SERVER_KEY: file("node.key") }, "is not the key of the certificate"],
  [{ ...SERVER, POOL_GRPC_SERVER_KEY: file("pool.crt") }, "It must be a private key"],
  [{ ...SERVER, POOL_GRPC_SERVER_CRT: file("pool.key") }, "It must be a certificate"],
  [{ ...SERVER, POOL_GRPC_SERVER_CRT: file("none.crt") }, "no such file"],
])("a mistake in the certificates is named (%#)", (env, cause) => {
  expect(() => portSettings(env)).toThrow(cause);
});

test("a key that is pasted in a certificate's place is not shown", () => {
  const env = { ...SERVER, POOL_GRPC_SERVER_CRT: readFileSync(file("pool.key"), "utf8") };
  expect(() => portSettings(env)).toThrow(/^POOL_GRPC_SERVER_CRT has a value that cannot be used\. It must be [^-]*$/);
});

// Only the settings are read here. Nothing is bound.
test.each(["0.0.0.0", "::", "192.0.2.1", "pool.example", "127.0.0.1.example"])(
  "binding to %s takes TLS and an allow-list, or an explicit setting that waives each",
  (host) => {
    const read = (env: object) => () => portSettings({ POOL_GRPC_BINDING_ADDRESS: host, ...env });
    const listed = { POOL_AUTH_SERVICE: "auth.json" };
    expect(read({ POOL_ALLOW_PLAINTEXT: "false" })).toThrow(/needs TLS .* and an allow-list/);
    for (const env of [SERVER, { POOL_ALLOW_PLAINTEXT: "true" }]) {
      expect(read(env)).toThrow("needs an allow-list");
      expect(read({ ...env, ...listed })()).toMatchObject({ host });
      expect(read({ ...env, POOL_ALLOW_ANY_NODE: "true" })()).toMatchObject({ host });
    }
    for (const env of [listed, { POOL_ALLOW_ANY_NODE: "true" }]) expect(read(env)).toThrow(/needs TLS \([^)]*\)\.$/);
  },
);

test.each([undefined, "localhost", "127.0.0.2", "[::1]"])("binding to %s takes neither", (host) => {
  expect(portSettings({ POOL_GRPC_BINDING_ADDRESS: host })).toMatchObject({ port: 5021, tls: undefined });
});
