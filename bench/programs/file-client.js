// Usage: file-client.js <relay> <file> <"clear" or "encrypted">. It sends the file once it reads a line.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { openAsBlob } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { Client } from "openagents-node/client";

const [relay, path, mode] = process.argv.slice(2);
const client = new Client({ relays: [relay] });
while ((await client.actions()).length === 0) await setTimeout(100);
const action = await client.find("copy");
console.log("It is ready.");
await once(process.stdin, "data");

const job = await client.call(action, { file: await openAsBlob(path) }, { encrypt: mode === "encrypted" });
const hash = createHash("sha256");
for await (const piece of (await job.result()).file.stream()) hash.update(piece);
console.log(`It came back as ${hash.digest("hex")}`);
