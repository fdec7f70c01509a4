import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { startRelay } from "../../src/relay-server/server.js";
import { COMMAND, type Programs } from "../../test/support/processes.js";
import { median, type Scenario } from "../bench.js";
import { atMost, row } from "../report.js";

const LARGE_BYTES = 30_000;
const TARGET = 3.3;

/** Returns the milliseconds that `work` takes. */
async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Runs one `openagents ask` to its end, and checks that its job was encrypted and that the text came back. */
async function askEcho(programs: Programs, relay: string, bytes: number): Promise<void> {
  const text = randomBytes(bytes / 2).toString("hex");
  const { code, stdout, output } = await programs.command(["ask", "echo", `text=${text}`, "--relay", relay]);
  if (code !== 0 || stdout !== text || output.includes("is public")) throw new Error(`It went wrong:\n${output}`);
}

/** Runs `work` with the URL of a new built-in relay. */
async function withRelay<Result>(work: (url: string) => Promise<Result>): Promise<Result> {
  const relay = await startRelay();
  return work(relay.url).finally(() => relay.close());
}

export const ask: Scenario = {
  about: "one `openagents ask`, whole process, against a Node process that does nothing",
  async measure(bench) {
    const got = await bench.medians(() =>
      bench.testbed("a warm pool", ({ programs }) =>
        withRelay(async (relay) => {
          const pool = await programs.pool({ NOSTR_RELAYS: relay });
          await programs.node(pool.address, "bench/programs/tool-node.js");
          const rounds: Record<"bare" | "small" | "large", number>[] = [];
          for (let round = 0; round < bench.size(12, 2); round++) {
            rounds.push({
              bare: await timed(() => once(spawn(process.execPath, ["-e", "0"], { env: {} }), "close")),
              small: await timed(() => askEcho(programs, relay, 20)),
              large: await timed(() => askEcho(programs, relay, LARGE_BYTES)),
            });
          }
          // The first round warms the pool and the node.
          const of = (name: "bare" | "small" | "large"): number => median(rounds.slice(1).map((one) => one[name]));
          const [bare, small, large] = [of("bare"), of("small"), of("large")];
          return { bare, small, large, smallRatio: small / bare, largeRatio: large / bare };
        }),
      ),
    );
    return [
      row("One `openagents ask`, whole process", got.small, "ms"),
      row("… against `node -e 0`", got.smallRatio, "×", atMost(TARGET)),
      row("… with 30 KB, against `node -e 0`", got.largeRatio, "×"),
    ];
  },
};

export const start: Scenario = {
  about: "the time from starting a provider, with no data yet, to its first answer",
  async measure(bench) {
    const firstAnswer = (label: string, provide: (programs: Programs, relay: string) => Promise<unknown>) =>
      bench.testbed(label, ({ programs }) =>
        withRelay((relay) =>
          timed(async () => {
            await provide(programs, relay);
            await askEcho(programs, relay, 20);
          }),
        ),
      );
    const got = await bench.medians(async () => ({
      serve: await firstAnswer("serve", (programs, relay) =>
        programs
          .spawn(COMMAND, ["serve", "--name", "echo", "--exec", "cat"], {
            NOSTR_RELAYS: relay,
            POOL_ADDRESS: "embedded",
          })
          .line("Serving"),
      ),
      apart: await firstAnswer("a pool, then a node", async (programs, relay) => {
        const pool = await programs.pool({ NOSTR_RELAYS: relay });
        await programs.node(pool.address, "bench/programs/tool-node.js");
      }),
    }));
    return [
      row("From starting `openagents serve` to the end of the first `ask`", got.serve, "ms"),
      row("… from starting a pool, and then a node", got.apart, "ms"),
    ];
  },
};
