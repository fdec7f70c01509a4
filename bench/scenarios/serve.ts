import { spawn } from "node:child_process";
import { join } from "node:path";
import { text as readText } from "node:stream/consumers";
import { ROOT } from "../../test/support/processes.js";
import type { Scenario } from "../bench.js";
import { compareWays, rateInTurn } from "../compare-ways.js";
import { echoTool } from "../mcp-calls.js";
import type { Row } from "../report.js";
import type { Testbed } from "../testbed.js";

/** An echo program: the arguments that serve it, and a call of it alone. */
interface Served {
  args: string[];
  echo(text: string): Promise<string>;
}

const FORMS: Record<string, { jobs: number; start(testbed: Testbed): Promise<Served> }> = {
  "--exec": {
    jobs: 200,
    start: async () => ({
      args: ["cat", "--name", "echo"],
      echo(text) {
        const { stdin, stdout } = spawn("cat");
        stdin.end(text);
        return readText(stdout);
      },
    }),
  },
  "--http": {
    jobs: 600,
    async start(testbed) {
      const url = await testbed.program("echo-api", []).line("http:");
      return {
        args: [url, "--name", "echo"],
        echo: async (text) => (await fetch(url, { method: "POST", body: JSON.stringify({ text }) })).text(),
      };
    },
  },
  "--mcp": {
    jobs: 900,
    start: async (testbed) => ({
      args: [`"${process.execPath}" "${join(ROOT, "bench/programs/echo-mcp.js")}"`, "--tools", "echo"],
      echo: await echoTool(testbed.program("echo-mcp", [])),
    }),
  },
};

export const serve: Scenario = {
  about: "`openagents serve` with its defaults, so one job at a time, against calls of the bare program",
  async measure(bench) {
    const rows: Row[] = [];
    for (const [form, { jobs, start }] of Object.entries(FORMS)) {
      const found = await compareWays(bench, form, async (testbed) => {
        const { args, echo } = await start(testbed);
        const settings = { NOSTR_RELAYS: testbed.relay.url, POOL_ADDRESS: "embedded" };
        const server = testbed.command(["serve", form, ...args], settings);
        await server.line("Serving");
        await testbed.relay.subscribed();
        return {
          baseline: { name: "The bare program", jobs, rate: (count, size) => rateInTurn(count, size, echo) },
          ways: [{ name: `\`serve ${form}\``, jobs, rate: (count, size) => testbed.load(count, "echo", { size }) }],
          measured: [server],
        };
      });
      rows.push(...found);
    }
    return rows;
  },
};
