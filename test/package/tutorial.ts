import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startRelay } from "../../src/relay-server/server.js";
import { startPlayMoney } from "../../src/testing/play-money.js";
import { freePort, Program } from "../support/processes.js";

const KEEPS_RUNNING = "# until Ctrl-C";
const START_TIMEOUT = 5 * 60_000;

/** Does all that the tutorial says, in a clone. Loopback services stand in for the reader's relay, wallets and host. */
export async function followTutorial(clone: string, env: NodeJS.ProcessEnv) {
  const [relay, money, port] = await Promise.all([startRelay(), startPlayMoney(), freePort()]);
  const page = readFileSync(join(clone, "docs/guides/tutorial.md"), "utf8")
    .replaceAll("wss://relay.example.com", relay.url)
    .replaceAll("nostr+walletconnect://YOUR-WALLET", money.nwc("provider"))
    .replaceAll("nostr+walletconnect://A-CUSTOMERS-WALLET", money.nwc("customer"))
    .replaceAll("https://files.example.com", `http://127.0.0.1:${port}`)
    .replaceAll("=5080", `=${port}`);
  const started: Program[] = [];
  let cwd = clone;
  let provider = "";

  async function pressCtrlC(program: Program) {
    if (program.running) process.kill(-(program.child.pid as number), "SIGINT");
    await program.exited;
  }

  async function type(line: string) {
    if (line.startsWith("cd ")) {
      cwd = join(cwd, line.slice(3));
      return;
    }
    const program = new Program(
      spawn("sh", ["-c", line.replace("THE_POOLS_KEY", provider)], { cwd, env, detached: true }),
    );
    started.push(program);
    program.child.stdin.end();
    if (!line.endsWith(KEEPS_RUNNING)) {
      assert.equal((await program.exited).code, 0, `${line}\n${program.lines.join("\n")}`);
    } else if (line.startsWith("npm run serve")) {
      provider = /[0-9a-f]{64}/.exec(await program.line("Joined the pool", 0, START_TIMEOUT))?.[0] ?? "";
    } else {
      await program.line(/^Result: .*http:\/\/127\.0\.0\.1/, 0, START_TIMEOUT);
      await program.line("Paid 5000 msats");
      await pressCtrlC(program);
    }
  }

  try {
    for (const [, language, text = ""] of page.matchAll(/^```(\w+).*\n([\s\S]*?)^```/gm)) {
      if (language === "sh") for (const line of text.trim().split("\n")) await type(line);
      else
        writeFileSync(
          join(cwd, /^\S+ (\S+)\n/.exec(text)?.[1] ?? assert.fail("A file's block must start with its name.")),
          text,
        );
    }
    assert.equal(readFileSync(join(cwd, "hello.wav")).toString("latin1", 0, 4), "RIFF");
    assert.equal(money.bank.balance("provider"), 5000);
    assert.match(started.at(-1)?.stdout.join("\n") ?? "", /^speak .*5000/m);
  } finally {
    await Promise.all(started.map(pressCtrlC));
    await Promise.all([relay.close(), money.close()]);
  }
}
