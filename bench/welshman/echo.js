// Usage: echo.js RELAY. It publishes what the pool does for a quick job: a result and `success`.
import { randomBytes } from "node:crypto";
import { DVM } from "@welshman/dvm";
import { now, setContext } from "@welshman/lib";
import { getDefaultNetContext } from "@welshman/net";

setContext({ net: getDefaultNetContext() });

async function* handleEvent({ tags }) {
  yield { kind: 6003, created_at: now(), tags: [], content: tags.find(([name]) => name === "i")[1] };
  yield { kind: 7000, created_at: now(), tags: [["status", "success"]], content: "" };
}

const sk = randomBytes(32).toString("hex");
await new DVM({ sk, relays: [process.argv[2]], handlers: { 5003: () => ({ handleEvent }) } }).start();
