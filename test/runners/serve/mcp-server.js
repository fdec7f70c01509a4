// An MCP server for the tests. Its argument says which major version of the official SDK it is made with.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { z } from "zod";

const first = process.argv[2] === "1";
const { McpServer } = await import(first ? "@modelcontextprotocol/sdk/server/mcp.js" : "@modelcontextprotocol/server");
const { StdioServerTransport } = await import(
  first ? "@modelcontextprotocol/sdk/server/stdio.js" : "@modelcontextprotocol/server/stdio"
);

const server = new McpServer({ name: "test", version: "1" });
const text = (value) => ({ content: [{ type: "text", text: String(value) }] });
const tool = (name, input, handler, more) =>
  server.registerTool(name, { description: `Does ${name}`, inputSchema: z.object(input), ...more }, (args, extra) =>
    handler(args, first ? { ...extra, notify: extra.sendNotification } : extra.mcpReq),
  );
const report = ({ notify, _meta }, params) =>
  notify({ method: "notifications/progress", params: { progressToken: _meta.progressToken, ...params } });

const Tree = z.object({
  get children() {
    return z.array(Tree);
  },
});
let waiting = 0;
let cancelled = 0;
let previous = "";

tool("echo", { text: z.string() }, (input) => text(input.text));
tool(
  "greet",
  {
    user: z.object({ name: z.string(), email: z.email().optional() }),
    tree: Tree.optional(),
    times: z.int().default(2),
  },
  async ({ user, times }, call) => {
    await report(call, { progress: 1, total: 2 });
    await report(call, { progress: 2, message: "Nearly" });
    return { ...text("Done"), structuredContent: { greeting: `Hi ${user.name}`.repeat(times) } };
  },
  { outputSchema: z.object({ greeting: z.string() }) },
);
tool("mirror", { image: z.base64() }, ({ image }) => ({
  content: [{ type: "image", mimeType: "image/png", data: Buffer.from(image, "base64").reverse().toString("base64") }],
}));
tool("refuse", {}, () => ({ ...text("Not that."), isError: true }));
tool("throw", {}, () => Promise.reject(new Error("The key hunter2 was refused")));
tool("log", { text: z.string() }, (input) => {
  console.error(`After ${previous}`);
  previous = input.text;
  return text("Logged");
});
tool("scratch", { text: z.string() }, (input) => {
  const path = join(tmpdir(), `mcp-scratch-${process.pid}`);
  writeFileSync(path, input.text);
  return text(path);
});
tool("die", {}, () => process.exit(1));
tool("wait", {}, async (_, call) => {
  waiting++;
  await once(call.signal, "abort");
  return text(++cancelled);
});
tool("state", {}, () => text(JSON.stringify({ waiting, cancelled, env: Object.keys(process.env) })));

console.log("A banner, which is no message");
await server.connect(new StdioServerTransport());
