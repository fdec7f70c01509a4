import { once } from "node:events";
import { npubEncode, nsecEncode } from "nostr-tools/nip19";
import { generateSecretKey, getPublicKey } from "nostr-tools/pure";
import { expect, test } from "vitest";
import { defineRunner, JobError, type JobRunner } from "../../src/index.js";
import { makeClient, shout } from "../client/rig.js";
import { testPrograms } from "../e2e/stack.js";
import { COMMAND, freePort } from "../support/processes.js";
import { startRig } from "../support/rig.js";

async function serve(...runners: JobRunner[]) {
  const { relay, pool, join } = await startRig();
  await join(runners);
  const client = makeClient({ relays: [relay.url] });
  await expect.poll(() => client.actions()).toHaveLength(runners.length);
  return { programs: testPrograms(), env: { NOSTR_RELAYS: relay.url }, pool };
}

test("every command has an example, and --json if it prints a result", { timeout: 120_000 }, async () => {
  const programs = testPrograms();
  const leaves: string[] = [];
  const visit = async (path: string[]) => {
    const { code, stdout } = await programs.command([...path, "--help"]);
    const name = ["openagents", ...path].join(" ");
    expect(code, name).toBe(0);
    const children = stdout
      .split("\nCommands:")[1]
      ?.split("\n\n")[0]
      ?.match(/(?<=^ {2})(?!help)\w+/gm);
    if (path.length > 0) expect(stdout).toMatch(new RegExp(`Example:\n.*${name}`));
    // `run` has no result of its own: its output is the script's.
    expect(/^ +--json/m.test(stdout), name).toBe(!children && name !== "openagents run");
    if (!children) leaves.push(path.join(" "));
    for (const child of children ?? []) await visit([...path, child]);
  };
  await visit([]);
  expect(leaves).toEqual(expect.arrayContaining(["ask", "jobs retry", "mandate vote"]));
});

test("keygen prints one key in all its forms", async () => {
  const key = JSON.parse((await testPrograms().command(["keygen", "--json"])).stdout);
  const secret = Buffer.from(key.secretKey, "hex");
  expect(key).toMatchObject({ nsec: nsecEncode(secret), pubkey: getPublicKey(secret), npub: npubEncode(key.pubkey) });
});

test("discover lists the actions and their inputs, each on one line", async () => {
  const { programs, env, pool } = await serve(shout(), defineRunner({ name: "b", description: "x\ny", run: () => "" }));
  const { stdout } = await programs.command(["discover", "--provider", npubEncode(pool.pubkey)], env);
  expect(stdout.split("\n")).toEqual(
    expect.arrayContaining([
      `  provider ${pool.pubkey}`,
      "  action shout",
      "    text (string, required)",
      "  action b: x y",
    ]),
  );
  expect(await programs.command(["discover", "--kind", "5300", "--json"], env)).toMatchObject({
    code: 0,
    stdout: "[]",
  });
});

test("ask prints the result alone on stdout, with an input from stdin", async () => {
  const { programs, env } = await serve(shout());
  const ask = programs.spawn(COMMAND, ["ask", "shout", "times=2", "--file", "-", "--encrypt"], env);
  ask.child.stdin.end("é\n");
  expect([(await ask.exited).code, ask.stdout]).toEqual([0, ["É", "É", ""]]);
});

test("ask sends a plain request under the customer's key", async () => {
  const runner = defineRunner({
    name: "who",
    meta: { kind: 5050 },
    run: (ctx) => [ctx.getJob().customerPublicKey, ctx.getJobInput()?.data, ctx.getJobParamValue("model")].join(),
  });
  const { programs, env, pool } = await serve(runner);
  const key = generateSecretKey();
  const args = ["ask", "5050", "hi", "model=m", "--provider", pool.pubkey, "--json"];
  const { stdout } = await programs.command(args, { ...env, CUSTOMER_SECRET_KEY: nsecEncode(key) });
  expect(JSON.parse(stdout)).toMatchObject({ provider: pool.pubkey, content: `${getPublicKey(key)},hi,m` });
});

test("ask shows feedback, and Ctrl-C cancels the job", async () => {
  let cancelled = false;
  const runner = defineRunner({
    name: "wait",
    async run(ctx) {
      ctx.progress("waiting");
      await once(ctx.signal, "abort");
      cancelled = true;
    },
  });
  const { programs, env } = await serve(runner);
  const ask = programs.spawn(COMMAND, ["ask", "wait"], env);
  await ask.line("processing: waiting");
  expect([(await ask.end("SIGINT")).code, ask.stdout]).toEqual([130, []]);
  await expect.poll(() => cancelled).toBe(true);
});

test("a failure is reported in plain words, with no stack and a non-zero exit", async () => {
  const failing = defineRunner({ name: "fail", run: () => Promise.reject(new JobError("Not today.")) });
  const { programs, env } = await serve(failing);
  const nsec = nsecEncode(generateSecretKey());
  const cases: [string[], string][] = [
    [["ask", "fail"], "Not today."],
    [["ask", "fial"], "These are: fail."],
    [["ask", "fail", "--provider", nsec], "--provider has a value that cannot be used"],
    [["discover", "--relay", `ws://127.0.0.1:${await freePort()}`], "ECONNREFUSED"],
    [["discover", "--relay", "example.com"], "ws:// or wss://"],
  ];
  const check = async ([args, message]: [string[], string], settings = {}) => {
    const { code, stdout, output } = await programs.command(args, settings);
    expect([code, stdout, output]).toEqual([1, "", expect.stringContaining(message)]);
    expect(output).not.toMatch(/\n\s+at |nsec1/);
  };
  for (const one of cases) await check(one, env);
  await check([["discover"], "Add --relay"]);
  await check([["pool"], "NOSTR_RELAYS is not set"]);
});
