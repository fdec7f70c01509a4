import type { Program } from "../test/support/processes.js";

/** Opens an MCP session on a program's stdin and stdout. Returns a function that calls its tool `echo`. */
export async function echoTool(server: Program): Promise<(text: string) => Promise<string>> {
  const send = (message: object): void =>
    void server.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  let id = 0;
  const request = (method: string, params: object): Promise<string> => {
    send({ id: ++id, method, params });
    return server.line('"jsonrpc"', server.lines.length);
  };
  const clientInfo = { name: "bench", version: "1" };
  await request("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
  send({ method: "notifications/initialized" });
  return async (text) =>
    JSON.parse(await request("tools/call", { name: "echo", arguments: { text } })).result?.content[0].text;
}
