// Usage: calling-client.js RELAY. For each line of JSON that it reads, it makes those calls and prints how long they took.
import { createInterface } from "node:readline";
import { Client } from "openagents-node/client";

/** A pool takes 600 requests a minute from one key. */
const CALLS_PER_CLIENT = 500;

const newClient = () => new Client({ relays: [process.argv[2]] });
const directory = newClient();
process.on("SIGTERM", () => process.exit());

for await (const line of createInterface({ input: process.stdin })) {
  const { count, inFlight, text, encrypt, asFile } = JSON.parse(line);
  const action = await directory.find(asFile ? "copy" : "echo");
  const clients = Array.from({ length: Math.ceil(count / CALLS_PER_CLIENT) }, newClient);
  let sent = 0;
  const callInTurn = async () => {
    while (sent < count) {
      const content = `${sent} ${text}`;
      const input = asFile ? { file: new Blob([content]) } : { text: content };
      const job = await clients[Math.floor(sent++ / CALLS_PER_CLIENT)].call(action, input, { encrypt });
      const result = await job.result();
      if ((asFile ? await result.file.text() : result.content) !== content)
        throw new Error("A call got a wrong result.");
    }
  };
  const start = performance.now();
  await Promise.all(Array.from({ length: inFlight }, callInTurn));
  const elapsed = performance.now() - start;
  await Promise.all(clients.map((client) => client.close()));
  console.log(`Took ${elapsed}`);
}
