import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { basename, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { HOUR } from "../../src/base/clock.js";
import { typeOfName } from "../../src/files/extensions.js";
import { defineRunner, JobError } from "../../src/index.js";
import { serveStorefront } from "../../src/storefront/server.js";
import { playAccount } from "../../src/testing/play-money.js";
import { gatedRunner } from "../client/shop.js";
import { copy } from "../files/rig.js";
import { Programs } from "../support/processes.js";
import { startRig } from "../support/rig.js";
import { CLIPPED, MARKUP, PNG, usePages } from "./pages.js";

const open = usePages();

/** Opens a service's page in a storefront that has play money, unless `play` is false. */
async function openService(runner, { play = true } = {}) {
  const { network, relay, pool } = await startRig();
  await network.join([runner]);
  const { bank } = network;
  const site = await serveStorefront(
    { provider: pool.pubkey, relays: [relay.url] },
    play ? playAccount(bank) : undefined,
  );
  onTestFinished(() => site.close());
  const opened = await open(site.link, { viewport: { width: 320, height: 700 } });
  await opened.page.locator("a.service").press("Enter");
  return { ...opened, bank, funds: bank.balance("customer") };
}

function gate() {
  let release = () => {};
  const passed = new Promise<void>((resolve) => {
    release = resolve;
  });
  return { passed, release };
}

test("a file is bought with play money, and a reload between payment and result loses nothing", async () => {
  const { passed, release } = gate();
  async function run(ctx) {
    ctx.partial("Half of it");
    await passed;
    return ctx.input.file;
  }
  const { page, press, shows, text, showsPicture, bank, funds } = await openService(copy({ price: 5000, run }));
  await press("Continue to payment");
  await shows("This is required.");
  await page.locator('[type="file"]:focus').setInputFiles(PNG);
  await press("Continue to payment");
  await page.getByRole("img", { name: "QR code" }).waitFor();
  const link = () => page.getByRole("link", { name: "Open in a wallet" }).getAttribute("href");
  const invoice = await link();
  expect(invoice).toMatch(/^lightning:ln/);
  expect(await page.evaluate(CLIPPED)).toBe(false);
  await page.reload();
  expect(await link()).toBe(invoice);

  await press("Pay with play money");
  await shows("Half of it");
  await page.reload();
  await shows(/Running[\s\S]*Half of it/);
  expect(await text()).not.toContain("Pay");
  await page.getByRole("link", { name: "My jobs" }).click();
  release();
  await page.getByRole("link", { name: "Done" }).click();
  await showsPicture();
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Download").click()]);
  expect(readFileSync(await download.path())).toEqual(PNG.buffer);
  expect([bank.payments.length, bank.balance("customer")]).toEqual([1, funds - 5000]);
});

test.each(["play money", "browser wallet"])("a failed job that was paid with %s is refunded", async (wallet) => {
  const broken = defineRunner({ name: "broken", price: 5000, run: () => Promise.reject(new JobError("Out of ink.")) });
  const { page, press, shows, bank, funds } = await openService(broken, { play: wallet === "play money" });
  const account = playAccount(bank);
  await page.exposeFunction("sendPayment", (bolt11) => void account.pay(bolt11));
  await page.exposeFunction("makeInvoice", ({ amount }) => ({ paymentRequest: account.invoice(amount * 1000) }));
  await page.addInitScript("globalThis.webln = { enable: async () => {}, sendPayment, makeInvoice }");
  await page.reload();
  await press("Continue to payment");
  await press(`Pay with ${wallet}`);
  await shows(/Out of ink[\s\S]*You are owed 5 sats/);
  expect(bank.balance("customer")).toBe(funds - 5000);
  await page.reload();
  await page.getByLabel("Lightning address").fill("nonsense");
  await press("Claim refund");
  await shows("A refund goes to a Lightning address");
  await page.getByLabel("Lightning address").fill(await account.invoice(4000));
  await press("Claim refund");
  await shows("This invoice is for 4 sats. Make one for exactly 5 sats.");
  await press(`Refund to ${wallet}`);
  await shows("Your refund of 5 sats is claimed");
  await expect.poll(() => bank.balance("customer")).toBe(funds);
});

test("My jobs tells two jobs of a service apart by their inputs", async () => {
  const sockets = { in: { text: { type: "string", title: "Words" } } } as const;
  const { page, press, shows, text } = await openService(defineRunner({ name: "echo", sockets, run: () => "Heard" }));
  await page.getByLabel("Words").fill(`${MARKUP} ${"w".repeat(500)}`);
  await press("Start job");
  await shows("Heard");
  await page.getByRole("link", { name: "My jobs" }).click();
  await page.reload();
  await shows("Done");
  expect(await text()).toContain(MARKUP.slice(0, 40));
  expect(await page.evaluate(CLIPPED)).toBe(false);
});

test("a job that is opened with no connection resumes by itself, and two tabs pay for it once", async () => {
  const fortune = defineRunner({ name: "fortune", price: 5000, run: () => "Good luck" });
  const { page, press, shows, bank, funds } = await openService(fortune);
  await press("Continue to payment");
  await shows("Pay for this job");
  let connected = false;
  await page.routeWebSocket(/./, (socket) => (connected ? socket.connectToServer() : socket.close()));
  await page.reload();
  await shows("once the connection is back");
  connected = true;
  await shows("Pay for this job");

  const [other] = await Promise.all([page.waitForEvent("popup"), page.evaluate("void open(location.href)")]);
  await other.getByText("Pay with play money").waitFor();
  await Promise.all([page, other].map((tab) => tab.evaluate("document.querySelector('.invoice button')?.click()")));
  await Promise.all([page, other].map((tab) => tab.getByText("Good luck").waitFor()));
  expect([bank.payments.length, bank.balance("customer")]).toEqual([1, funds - 5000]);
});

test("partial results may be pieces or the whole so far, and the last progress stays with the result", async () => {
  const { passed, release } = gate();
  async function run(ctx) {
    for (const text of ["One", "One two", " three"]) ctx.partial(text);
    await passed;
    ctx.progress("It was cut short.");
    return "One two three four";
  }
  const { page, press, shows } = await openService(defineRunner({ name: "count", run }));
  await press("Start job");
  await shows("three");
  expect.soft(await page.locator("pre").innerText()).toBe("One two three");
  release();
  await shows("Download");
  await page.reload();
  await shows("four");
  expect(await page.getByText("It was cut short.").count()).toBe(1);
});

test("a resumed job can be cancelled", async () => {
  const signals: AbortSignal[] = [];
  function run({ signal }) {
    signals.push(signal);
    return once(signal, "abort");
  }
  const { page, press, shows } = await openService(defineRunner({ name: "slow", run }));
  await press("Start job");
  await shows("Running");
  await page.reload();
  await press("Cancel job");
  await shows("You cancelled this job.");
  await expect.poll(() => signals.map(({ aborted }) => aborted)).toEqual([true]);
});

test("cancelling asks first once a payment is on its way", async () => {
  const { page, press, shows } = await openService(defineRunner({ name: "slow", price: 5000, run: () => "" }));
  await page.route("**/play/pay", () => {});
  await press("Continue to payment");
  await press("Pay with play money");
  await shows("Payment sent");
  const asked: string[] = [];
  page.on("dialog", (dialog) => (asked.push(dialog.message()) === 1 ? dialog.dismiss() : dialog.accept()));
  await press("Cancel job");
  expect(asked).toEqual([expect.stringContaining("a refund is up to the provider")]);
  await press("Cancel job");
  await shows("You cancelled this job.");
});

test("a job whose invoice has expired is not shown as being worked on", async () => {
  const { page, press, shows, text } = await openService(defineRunner({ name: "slow", price: 5000, run: () => "" }));
  await press("Continue to payment");
  await shows("Pay for this job");
  await page.clock.setSystemTime(Date.now() + HOUR);
  await page.reload();
  await shows("Awaiting payment");
  expect(await text()).toContain("There is no invoice that can be paid now.");
});

test("a browser whose storage is full sends no job, and says what to do", async () => {
  const { page, press, shows } = await openService(defineRunner({ name: "free", run: () => "" }));
  await page.evaluate(`for (let size = 2 ** 23; size >= 1; size /= 2) {
    try { localStorage.setItem(size, "x".repeat(size)); } catch {}
  }`);
  await press("Start job");
  await shows("Remove some of your earlier jobs");
});

test("a provider's text stays text, and no result can run as a page", async () => {
  const run = ({ input }) => new Blob([MARKUP], { type: input.text });
  const { page, press, shows, follow } = await openService(
    defineRunner({
      name: MARKUP,
      description: MARKUP,
      sockets: { in: { text: { type: "string", description: MARKUP } } },
      run,
    }),
  );
  await page.addInitScript(`{
    const create = URL.createObjectURL;
    URL.createObjectURL = (blob) => ((globalThis.types ??= []).push(blob.type), create(blob));
  }`);
  await page.reload();
  for (const type of ["text/html", "image/svg+xml"]) {
    await page.locator("textarea").fill(type);
    expect(await page.evaluate(CLIPPED)).toBe(false);
    await press("Start job");
    await shows("Download");
    expect(await page.locator("main img, #injected").count()).toBe(0);
    await follow("Start another");
  }
  expect(await page.evaluate("types")).toEqual(Array(2).fill("application/octet-stream"));
});

test("the command writes a site that works from any folder of a plain web host, with its own copy of a picture", async () => {
  async function serve(listener: RequestListener) {
    const server = createServer(listener).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }
  const picture = await serve((_, response) => response.setHeader("content-type", PNG.mimeType).end(PNG.buffer));
  const { network, relay, pool } = await startRig();
  const gated = gatedRunner({ meta: { picture } });
  gated.open();
  await network.join([gated.runner]);
  const programs = new Programs();
  onTestFinished(() => programs.close());
  const write = (dir: string, url = relay.url) =>
    programs.command(["storefront", dir, "--provider", pool.pubkey, "--relay", url]);

  const [dir, other] = [programs.dir(), programs.dir()];
  writeFileSync(join(other, "index.html"), "Mine");
  expect((await write(other)).output).toContain("another site's index.html");
  expect((await write(dir, `${relay.url}?key=hush`)).output).toContain("which the site would publish");
  expect((await write(dir)).stdout).toContain("Wrote the storefront");

  const host = await serve(({ url = "" }, response) => {
    response.setHeader("content-type", typeOfName(url)).end(readFileSync(join(dir, basename(url))));
  });
  const { page, press, shows } = await open(`${host}/shop/index.html#/services/gated`);
  await shows(/Free\s+Live/);
  expect(await page.locator("img.picture").evaluate((image) => image.naturalWidth)).toBe(1);
  await page.locator("textarea").fill("hello");
  await press("Start job");
  await shows("HELLO");
});
