import { mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { silentLogger } from "../../src/base/logger.js";
import { defineRunner, JobError } from "../../src/index.js";
import { dialTrusted } from "../../src/relay-client/dial.js";
import { RelayLink } from "../../src/relay-client/relay-link.js";
import { startNetwork } from "../../src/testing/index.js";
import { answerThenInvoice, foreignAction, foreignShop, gatedRunner, shopWith, TEXT } from "../client/shop.js";
import { testPrograms } from "../e2e/stack.js";
import { COMMAND, EXAMPLE_NODE, ROOT } from "../support/processes.js";

/** A customer's folder, in which commands run against this relay. */
function customerAt({ url }, env = {}) {
  const programs = testPrograms();
  const cwd = programs.dir();
  const settings = { NOSTR_RELAYS: url, DATA_DIR: join(cwd, "data"), ...env };
  return {
    settings,
    programs,
    run: (...args) => programs.command(args, settings, cwd),
    start: (...args) => programs.spawn(COMMAND, args, settings, cwd),
  };
}

async function requestOn(relay, index = 0) {
  const requests = () =>
    relay.received.flatMap(([type, event]) => (type === "EVENT" && event.kind !== 5 ? [event] : []));
  await expect.poll(() => requests()[index], { timeout: 30_000 }).toBeDefined();
  return requests()[index];
}

function announcementsOn({ url }) {
  const link = new RelayLink(url, { dial: dialTrusted, clock: systemClock, log: silentLogger });
  return link.query({ kinds: [31990] }).finally(() => link.close());
}

test("pays by hand behind another job, kills ask, and gets the encrypted result from `result`", async () => {
  const { runner, open, started } = gatedRunner({ price: 5000 });
  const { relay, bank, client } = await shopWith(runner);
  const { run, start, settings } = customerAt(relay);
  await client.call(await client.find("gated"), { text: "ahead" }, { budget: 9000 });
  await expect.poll(() => started).toEqual(["ahead"]);
  expect(await run("ask", "gated", "script")).toMatchObject({ code: 1, output: expect.stringContaining("5000 msats") });

  const ask = start("ask", "gated", "hush", "--pay-by-hand");
  bank.pay("customer", await ask.line(/^lnbc/));
  await ask.line(
    "queued: ",
    ask.lines.findIndex((line) => line.startsWith("lnbc")),
  );
  expect([ask.stdout, ask.lines.join("\n")]).toEqual([[], expect.stringMatching(/█▀.*Pay 5 sats/s)]);
  await ask.end("SIGKILL");

  const [{ job }] = JSON.parse((await run("result", "--json")).stdout);
  const path = join(settings.DATA_DIR, "asked", `${job}.json`);
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(readFileSync(path, "utf8")).toMatch(/^(?!.*hush).*"encrypted"/);
  const result = start("result", job.slice(0, 8));
  await result.line("queued: ");
  open();
  expect([(await result.exited).code, result.stdout]).toEqual([0, ["HUSH"]]);
  expect([result.lines.join(), bank.balance("provider")]).toEqual([expect.not.stringContaining("lnbc"), 10_000]);
});

test("a detached job is paid by `result`, once, and its result is found after an operator's retry", async () => {
  let runs = 0;
  const flaky = defineRunner({
    name: "flaky",
    price: 1000,
    run: () => (++runs > 1 ? "fixed" : Promise.reject(new JobError("Not today."))),
  });
  const { relay, dataDir, nwc, bank, ...network } = await startNetwork();
  onTestFinished(network.close);
  // A job that has been refunded cannot be retried.
  await network.join([flaky], { env: { AUTO_REFUND: "false" } });
  const { run, programs } = customerAt(relay, { NWC: nwc("customer") });
  const { stdout: id } = await run("ask", "flaky", "--detach");
  const result = () => run("result", id, "--budget", "5000");
  expect(await result()).toMatchObject({ code: 1, output: expect.stringContaining("Not today.") });
  expect(await programs.command(["jobs", "retry", id], { DATA_DIR: dataDir })).toMatchObject({ code: 0 });
  expect(await result()).toMatchObject({ code: 0, stdout: "fixed" });
  expect([bank.balance("provider"), bank.repeats]).toEqual([1000, []]);
  const { finishedAt, retriedAt } = await network.pool.admin.job(id);
  const listed = await programs.command(["jobs"], { DATA_DIR: dataDir });
  expect(listed.stdout).toContain(` ${finishedAt - retriedAt} ms`);
  expect(await run("result", "zz")).toMatchObject({ code: 1, output: expect.stringContaining("No job with that id") });
});

test("ask runs the runner that was named, also under the key that discover prints", async () => {
  const tier = (name, price) =>
    defineRunner({ name, price, meta: { id: name, kind: 5250 }, run: (ctx) => `${name} ${ctx.getJob().encrypted}` });
  const { relay, nwc, bank, client } = await shopWith(tier("premium", 9000), tier("basic", 1000));
  await expect.poll(() => client.discover()).toHaveLength(3);
  const { run } = customerAt(relay, { NWC: nwc("customer") });
  const { stdout } = await run("discover");
  expect(stdout).toMatch(/action premium\n {4}price 9 sats/);
  const [, key] = /^basic\n {2}provider (\w+)/m.exec(stdout) ?? [];
  expect((await run("ask", "basic", "-b", "9000")).stdout).toBe("basic true");
  expect((await run("ask", "basic", "-b", "9000", "-p", key, "--no-encrypt")).stdout).toBe("basic false");
  expect(bank.balance("provider")).toBe(2000);
});

test("with OpenAgents' pool, ask lists namesakes, bids, says what is public, and shows the late invoice", async () => {
  const { relay, provider, invoice } = await foreignShop();
  provider.announce(foreignAction("News", "a", { prices: [{ amount: 3000 }] }), foreignAction("Weather"));
  const { run, start } = customerAt(relay);
  expect((await run("ask", "openagents/extism-runtime")).output).toContain("Name one: news, weather.");

  const [ask, bolt11] = [start("ask", "news", "--pay-by-hand"), invoice(3000)];
  const request = await requestOn(relay);
  expect(request.tags).toContainEqual(["bid", "3000"]);
  for (const sequence of ["2", "1"])
    provider.reply(request, 7000, sequence, [
      ["status", "partial"],
      ["sequence", sequence],
    ]);
  answerThenInvoice(provider, request, 3000, bolt11);
  await ask.exited;
  expect(ask.stdout).toEqual(["done"]);
  expect(ask.lines.join("\n")).toMatch(/request is public.*partial: 1\npartial: 2/s);
  expect(ask.lines).toContain(bolt11);

  await run("ask", "news", "--encrypt", "--bid", "7000", "--detach");
  expect(await requestOn(relay, 1)).toMatchObject({
    content: expect.stringContaining("?iv="),
    tags: expect.arrayContaining([["bid", "7000"]]),
  });
  relay.faults.refuseEvent = () => "invalid: event too large";
  expect((await run("ask", "news")).output).toMatch(/event too large.*smaller input/);
});

test("discover shows a plain provider's price and params, and ask zaps only a public address", async () => {
  const { relay, provider } = await foreignShop();
  const nip90Params = { size: { required: true, values: ["s", "l"], description: "How big" } };
  // The port is that of this test's own relay.
  const lud16 = `shop@${new URL(relay.url).host}`;
  provider.publish(
    31990,
    [
      ["d", "x"],
      ["k", "5100"],
    ],
    JSON.stringify({ name: "Pictures", amount: "21", lud16, nip90Params }),
  );
  provider.publish(11998, [["d", "x"]]);
  const { run, start } = customerAt(relay);
  expect((await run("discover")).stdout).toMatch(
    / {2}online\n.*\n {2}price 21 sats\n {2}param size \(required, s \| l\): How big/,
  );
  const ask = start("ask", "5100", "cat", "-p", provider.pubkey, "--pay-by-hand");
  provider.reply(await requestOn(relay), 7000, "", [
    ["status", "payment-required"],
    ["amount", "21000"],
  ]);
  expect(await ask.line("as a zap")).toContain("public");
});

test("discover shows replicas once, and ask's encrypted result is the input of another provider's job", async () => {
  const shout = () => defineRunner({ name: "shout", sockets: TEXT, run: ({ input }) => input.text.toUpperCase() });
  const first = await shopWith(shout());
  await first.join([shout()], { env: { NODE_TOKEN: "02".repeat(32) } });
  await expect.poll(() => announcementsOn(first.relay)).toHaveLength(2);
  const second = await shopWith(
    defineRunner({ name: "twice", sockets: TEXT, run: ({ input }) => input.text.repeat(2) }),
  );
  const { run } = customerAt({ url: `${first.relay.url},${second.relay.url}` });
  const [discovered, shouted] = await Promise.all([run("discover"), run("ask", "shout", "a", "-o", "shouted.txt")]);
  expect(discovered.stdout.match(/action \w+/g).sort()).toEqual(["action shout", "action twice"]);
  const chained = await run("ask", "twice", "-f", "text=shouted.txt");
  expect([chained.stdout, shouted.output + chained.output]).toEqual(["AA", expect.not.stringContaining("is public")]);
});

test("ask prints more feedback than the client keeps, in order", async () => {
  const { relay, provider } = await foreignShop();
  const ask = customerAt(relay).start("ask", "5050", "hi", "-p", provider.pubkey);
  const request = await requestOn(relay);
  const sequences = Array.from({ length: 70 }, (_, index) => String(index + 1));
  for (const sequence of sequences) {
    provider.reply(request, 7000, `${sequence} ${"x".repeat(30_000)}`, [
      ["status", "partial"],
      ["sequence", sequence],
    ]);
  }
  provider.reply(request, 6050, "done");
  await ask.exited;
  expect([ask.stdout, ask.lines.flatMap((line) => /^partial: (\d+)/.exec(line)?.[1] ?? [])]).toEqual([
    ["done"],
    sequences,
  ]);
});

test("ask finds a result that came while it was suspended", async () => {
  const { relay, provider } = await foreignShop();
  const ask = customerAt(relay).start("ask", "5050", "hi", "-p", provider.pubkey, "-t", "2");
  await ask.line("Sent job");
  ask.signal("SIGSTOP");
  relay.forgetSubscriptions();
  provider.reply(await requestOn(relay), 6050, "done");
  ask.signal("SIGCONT");
  expect([(await ask.exited).code, ask.stdout]).toEqual([0, ["done"]]);
});

test("inside a project, ask and discover find its sandbox", async () => {
  const programs = testPrograms();
  const [project, env] = [programs.dir(), { TMPDIR: programs.dir() }];
  const sandbox = programs.spawn(COMMAND, ["sandbox", join(ROOT, EXAMPLE_NODE)], env, project);
  await sandbox.line("Ready.");
  mkdirSync(join(project, "src"));
  expect((await programs.command(["discover"], env, join(project, "src"))).stdout).toContain("action my-new-action");
  expect(await programs.command(["ask", "my-new-action", "some words"], env, project)).toMatchObject({ code: 0 });
  expect((await programs.command(["discover"], env)).output).toContain("No relay is named");
  await sandbox.end();
  expect(readdirSync(env.TMPDIR)).toEqual([]);
});
