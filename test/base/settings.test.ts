import { statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { nip19 } from "nostr-tools";
import { expect, test } from "vitest";
import { loadOrCreateSecret } from "../../src/base/data-dir.js";
import { readEnvironment } from "../../src/base/settings/environment.js";
import { nodeSettings } from "../../src/node/settings.js";
import { portSettings } from "../../src/pool/grpc/settings.js";
import { poolSettings } from "../../src/pool/settings.js";
import { scratchDir } from "../support/rig.js";

const KEY = Buffer.alloc(32, 7);
const NSEC = nip19.nsecEncode(KEY);

function readAll(given: Record<string, string>) {
  const env = { NOSTR_RELAYS: "wss://relay.example", ...given };
  return { ...nodeSettings(env), ...poolSettings(env), ...portSettings(env) };
}

function fromFile(content: string | Buffer) {
  const path = join(scratchDir(), ".env");
  writeFileSync(path, content);
  return readEnvironment(path);
}

test.each([
  [
    { POOL_ADDRESS: "a.example:7, B.example [2001:db8::1]:9,", POOL_PORT: "8" },
    { pool: { addresses: ["a.example:7", "b.example:8", "[2001:db8::1]:9"], tls: {} } },
  ],
  [{ POOL_ADDRESS: "localhost:1,::1" }, { pool: { addresses: ["localhost:1", "[::1]:5021"], tls: undefined } }],
  [{ POOL_ADDRESS: "localhost,a.example" }, { pool: { addresses: ["localhost:5021", "a.example:6021"], tls: {} } }],
  [{ POOL_AUTH_SERVICE: "json:lists/nodes" }, { allowList: { path: resolve("lists/nodes") } }],
  [{ POOL_AUTH_SERVICE: "Auth.JSON" }, { allowList: { path: resolve("Auth.JSON") } }],
  [{ POOL_AUTH_SERVICE: "JSON: https://a.example/b.json" }, { allowList: { url: "https://a.example/b.json" } }],
  [
    { POOL_EVENTS_WEBHOOK_ENDPOINTS: "http://a.example, https://b.example/x?y," },
    { webhooks: ["http://a.example/", "https://b.example/x?y"] },
  ],
  [{ DATABASE_URL: " postgresql://me:pw@db/pool " }, { databaseUrl: "postgresql://me:pw@db/pool" }],
  [{ DATABASE_URL: "" }, { databaseUrl: undefined }],
])("%j is understood", (env, settings) => {
  expect(readAll(env)).toMatchObject(settings);
});

test("a key may be hex or an nsec", () => {
  const { token = [], secretKey = [] } = readAll({ NODE_TOKEN: NSEC, POOL_NOSTR_SECRET_KEY: KEY.toString("hex") });
  expect([Buffer.from(token), Buffer.from(secretKey)]).toEqual([KEY, KEY]);
});

test.each([
  ["POOL_ADDRESS", "https://pool.example", "no scheme"],
  ["POOL_ADDRESS", "pool.example:70000", "host:port"],
  ["POOL_PORT", "0", "1 to 65535"],
  ["POOL_SSL", "maybe", "true or false"],
  ["POOL_CA_CRT", "missing.crt", "a certificate in PEM"],
  ["NODE_TPS", "1.5", "a whole number"],
  ["LOG_LEVEL", "loud", "one of trace"],
  ["NOSTR_RELAYS", "relay.example", "wss://"],
  ["POOL_GRPC_BINDING_ADDRESS", "0.0.0.0:5021", "no port"],
  ["POOL_ALLOW_ANY_NODE", "sure", "true or false"],
])("%s=%s is refused with its name, its value and what is allowed", (name, value, allowed) => {
  expect(() => readAll({ [name]: value })).toThrow(new RegExp(`^${name} is "${value}".* It must be .*${allowed}`));
});

test.each([
  ["NODE_TOKEN", "hush"],
  ["NODE_KEY", "hush"],
  ["POOL_NOSTR_SECRET_KEY", `${NSEC}hush`],
  ["DATABASE_URL", "mysql://db/?password=hush"],
  ["POOL_AUTH_SERVICE", "json:ftp://a.example/hush"],
  ["POOL_AUTH_SERVICE", "hush.yaml"],
  ["POOL_EVENTS_WEBHOOK_ENDPOINTS", "https://me:hush@a.example"],
  ["NOSTR_RELAYS", "wss://me:hush@relay.example"],
  ["POOL_PORT", `${NSEC}hush`],
])("%s=%s is refused without its value", (name, value) => {
  expect(() => readAll({ [name]: value })).toThrow(new RegExp(`^${name} has a value that cannot be used(?!.*hush)`));
});

test("embedded is not one of several addresses", () => {
  expect(() => readAll({ POOL_ADDRESS: "embedded,localhost" })).toThrow("Give embedded alone");
});

test(".env may be saved as editors save it, or says what is wrong with it", () => {
  const env = fromFile('\uFEFFnode_tps = 5 # slow\r\n\r\nexport NODE_NAME="Café #1"\r\n');
  expect(env).toMatchObject({ NODE_TPS: "5", NODE_NAME: "Café #1" });
  expect(() => fromFile("POOL_ADDRESS localhost")).toThrow("as POOL_ADDRESS=value");
  expect(() => fromFile(Buffer.from("\uFEFFPOOL_ADDRESS=localhost", "utf16le"))).toThrow("Save it as UTF-8");
});

test("a kept secret is made once, for its owner alone, and never replaced", () => {
  const dir = join(scratchDir(), "data");
  expect(loadOrCreateSecret(dir, "a.key")).toEqual(loadOrCreateSecret(dir, "a.key"));
  expect([dir, join(dir, "a.key")].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
  writeFileSync(join(dir, "a.key"), "nsec1cut");
  expect(() => loadOrCreateSecret(dir, "a.key")).toThrow("Restore it");
});
