// Usage: contextvm-server.js RELAY. The echo tool on @contextvm/sdk's own server, with its public relays turned off.
import { NostrServerTransport, PrivateKeySigner } from "@contextvm/sdk";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { WebSocket } from "ws";
import { z } from "zod";

// Node 20 has no WebSocket of its own.
globalThis.WebSocket ??= WebSocket;

const server = new McpServer({ name: "echo", version: "1" });
server.registerTool("echo", { inputSchema: { text: z.string() } }, ({ text }) => ({
  content: [{ type: "text", text }],
}));
const signer = new PrivateKeySigner();
await server.connect(
  new NostrServerTransport({
    signer,
    relayHandler: [process.argv[2]],
    bootstrapRelayUrls: [],
    publishRelayList: false,
    logLevel: "silent",
  }),
);
console.log(`Serving as ${await signer.getPublicKey()}`);
