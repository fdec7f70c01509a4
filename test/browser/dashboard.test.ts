import { expect, test, vi } from "vitest";
import { defineRunner } from "../../src/index.js";
import { makeClient, shout } from "../client/rig.js";
import { flaky, startWithDashboard } from "../dashboard/rig.js";
import { copy } from "../files/rig.js";
import { freePort } from "../support/processes.js";
import { CLIPPED, MARKUP, PNG, usePages } from "./pages.js";

const open = usePages();

test("it asks for its token, keeps it out of the address, and says when the pool is gone", async () => {
  const { origin, link, pool } = await startWithDashboard();
  const { page, shows, follow } = await open(origin);
  await shows("This page needs its token");
  await page.goto(link);
  await shows("No jobs yet");
  expect(page.url()).toBe(`${origin}/#/`);
  await page.reload();
  for (const [view, empty] of Object.entries({ Nodes: "No node has", Earnings: "No payments", Try: "No runner" })) {
    await follow(view);
    await shows(empty);
  }
  await pool.close();
  await shows("The pool does not answer");
});

test("jobs appear as they come, and can be filtered, paged, cancelled and retried", async () => {
  const { link, join, call } = await startWithDashboard();
  const behaviour = { fails: true };
  await join([shout(), flaky("Flaky", behaviour)]);
  const { page, shows, follow } = await open(link);
  await follow("Jobs");
  const failed = await call("flaky", { text: "this" }, { encrypt: false });
  const waiting = await call("flaky", { text: "wait" });
  await Promise.all(Array.from({ length: 50 }, () => call("shout", { text: "a" }).then((job) => job.result())));
  const rows = () => page.locator("tbody tr").count();
  await expect.poll(rows).toBe(50);
  await page.locator("tbody a").last().scrollIntoViewIfNeeded();
  const position = await page.evaluate("scrollY");
  expect(position).toBeGreaterThan(0);
  await page.locator("tbody a").last().click();
  await shows("Timeline");
  await page.goBack();
  await expect.poll(() => page.evaluate("scrollY")).toBe(position);
  await page.getByRole("link", { name: "Older" }).press("Enter");
  await expect.poll(rows).toBe(2);
  expect(await page.locator(":focus").innerText()).toBe("Older");

  await page.getByLabel("State").selectOption("Failed");
  await expect.poll(rows).toBe(1);
  await follow(failed.id.slice(0, 8));
  await shows(/received[\s\S]*Flaky on[\s\S]*Cannot do this/);
  behaviour.fails = false;
  await page.getByRole("button", { name: "Retry job" }).click();
  await shows("At last");

  await follow("Jobs");
  await page.getByPlaceholder("An id").fill(waiting.id.slice(0, 10));
  await page.keyboard.press("Enter");
  await expect.poll(rows).toBe(1);
  await follow(waiting.id.slice(0, 8));
  page.on("dialog", (dialog) => dialog.accept());
  await page.getByRole("button", { name: "Cancel job" }).click();
  await shows("Cancelled");
  await follow("Overview");
  await shows(/Done\s+51/);
});

test("a runner is tried by keyboard alone, in a form made from its sockets", async () => {
  const { link, join } = await startWithDashboard();
  const sockets = {
    in: {
      words: { type: "array", items: { type: "string" }, required: true },
      count: { type: "integer" },
      size: { enum: ["large", "small"], default: "large" },
    },
  } as const;
  await join([defineRunner({ name: "Echo", sockets, run: ({ input }) => [input.words, input.count, input.size] })]);
  const { page, shows } = await open(link);
  async function tabTo(selector: string) {
    await page.locator(selector).waitFor();
    for (let presses = 0; presses < 30 && !(await page.locator(`${selector}:focus`).count()); presses++) {
      await page.keyboard.press("Tab");
    }
  }
  await tabTo('nav a[href="#/try"]');
  await page.keyboard.press("Enter");
  await tabTo("textarea");
  await page.keyboard.type("one\ntwo\n");
  await page.keyboard.press("Tab");
  await page.keyboard.type("7");
  await page.keyboard.press("Tab");
  await page.keyboard.type("s");
  await tabTo('[type="submit"]');
  await page.keyboard.press("Enter");
  await shows(/"one",\s+"two"\s+],\s+7,\s+"small"/);
});

test("strangers' text stays text and fits a phone, and an encrypted job shows none", async () => {
  const { link, origin, join, call, nwc } = await startWithDashboard();
  const sockets = { in: { text: { type: "string", description: MARKUP } } } as const;
  const echo = defineRunner({
    name: MARKUP,
    description: MARKUP,
    sockets,
    price: 21_000,
    run: ({ input }) => input.text,
  });
  await join([echo], { ...nwc(), NODE_NAME: MARKUP });
  const clear = await call(MARKUP, { text: MARKUP }, { encrypt: false });
  const encrypted = await call(MARKUP, { text: "kumquat" }, { encrypt: true });
  await Promise.all([clear.result(), encrypted.result()]);
  const { page, shows, text } = await open(link, { viewport: { width: 360, height: 700 } });
  for (const view of ["", "nodes", "jobs", "earnings", `jobs/${clear.id}`, "try"]) {
    await page.goto(`${origin}/#/${view}`);
    await page.reload();
    await shows(view === "earnings" ? /Earned\s+42 sats/ : MARKUP);
    expect(await page.locator("main img, #injected").count(), view).toBe(0);
    expect(await page.evaluate(CLIPPED), view).toBe(false);
  }
  await page.goto(`${origin}/#/jobs/${encrypted.id}`);
  await shows("This job is encrypted");
  expect(await text()).not.toContain("kumquat");
});

test("it is dark when the system is, until the operator chooses", async () => {
  const { page } = await open((await startWithDashboard()).link, { colorScheme: "dark" });
  const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  expect(await background()).toBe("rgb(15, 17, 21)");
  await page.getByLabel("Theme").selectOption("Light");
  await page.reload();
  await expect.poll(background).toBe("rgb(246, 247, 249)");
});

test("Try names every bad value beside its field, and takes lines, choices and properties as they are typed", async () => {
  const { link, join } = await startWithDashboard();
  const sockets = {
    in: {
      sizes: { type: "array", items: { type: "number" } },
      cites: { type: ["array", "null"], items: { type: "string" } },
      colours: { type: "array", items: { enum: ["red", "blue"] } },
      box: { type: "object", properties: { width: { type: "integer", maximum: 9 } } },
    },
  } as const;
  await join([defineRunner({ name: "Echo", sockets, run: ({ input }) => input })]);
  const { page, follow, press } = await open(link);
  await follow("Try");
  await page.getByLabel("sizes").fill("1\ntwo");
  await page.getByLabel("width").fill("10");
  await press("Send job");
  const problems = () => page.locator(".field .problem").allInnerTexts();
  await expect.poll(problems).toEqual(["Line 2 must be a number.", "This must be at most 9."]);
  expect(await page.locator(":focus").inputValue()).toBe("1\ntwo");

  await page.getByLabel("sizes").fill("1\n2");
  await page.getByLabel("width").fill("9");
  await page.getByLabel("cites").fill("[1] Smith\n[2] Jones");
  await page.getByLabel("blue").check();
  await press("Send job");
  expect(JSON.parse(await page.locator("pre").innerText())).toEqual({
    sizes: [1, 2],
    cites: ["[1] Smith", "[2] Jones"],
    colours: ["blue"],
    box: { width: 9 },
  });
  expect(await problems()).toEqual([]);
});

test("Try shows a priced runner's invoice, keeps the job while its link is followed, and shows a file", async () => {
  const { link, join, nwc, bank } = await startWithDashboard();
  await join([copy({ price: 5000 })], nwc());
  const { page, follow, press, shows, showsPicture } = await open(link);
  await follow("Try");
  await page.locator('[type="file"]').setInputFiles(PNG);
  await press("Send job");
  const bolt11 = await page.getByLabel("Invoice", { exact: true }).inputValue();
  await page.locator('[role="log"] a[href^="#/jobs/"]').click();
  await shows("Timeline");
  bank.pay("customer", bolt11);
  await shows("Done");
  await follow("Try");
  await showsPicture();
});

test("Try says when its runner or the relays are gone, and keeps its form through a restart", async () => {
  const { link, join, relay } = await startWithDashboard();
  const sockets = { in: { text: { type: "string" } } } as const;
  const runner = (description: string) => defineRunner({ name: "Zed", description, sockets, run: () => "" });
  const { node } = await join([runner("First")]);
  const { page, follow, shows } = await open(link);
  await follow("Try");
  await page.locator("textarea").fill("kept");
  await node.stop(0);
  await shows("node is not connected");
  await join([flaky("Another"), runner("Second")]);
  await shows("Second");
  expect(await page.locator("textarea").inputValue()).toBe("kept");
  await relay.close();
  await shows("connected to none of its relays");
});

test("a debt is listed, its retry is confirmed, and a double click retries once", async () => {
  const { link, origin, join, nwc, bank, relay, read } = await startWithDashboard();
  let runs = 0;
  const run = ({ signal }) =>
    ++runs === 1
      ? Promise.reject(new Error("No."))
      : new Promise((resolve) => signal.addEventListener("abort", resolve));
  await join([defineRunner({ name: "Paid", price: 5000, run })], nwc());
  const client = makeClient({ relays: [relay.url], onInvoice: ({ bolt11 }) => bank.pay("customer", bolt11) });
  const job = await client.call(await vi.waitFor(() => client.find("Paid"), { timeout: 30_000 }), {});
  await expect(job.result()).rejects.toThrow();
  const { page, follow, press, shows } = await open(link);
  await follow("Earnings");
  await shows(new RegExp(`Owed to customers.*${job.id.slice(0, 8)}.*5 sats.*Refunds`, "s"));
  await follow(job.id.slice(0, 8));
  const asked: string[] = [];
  page.on("dialog", (dialog) => (asked.push(dialog.message()) === 1 ? dialog.dismiss() : dialog.accept()));
  await press("Retry job");
  expect((await read(`jobs/${job.id}`)).state).toBe("error");
  await page.getByRole("button", { name: "Retry job" }).dblclick({ delay: 150 });
  await shows("Running");
  expect(asked).toEqual(Array(2).fill(expect.stringContaining("You owe its customer 5 sats")));
  expect(await page.getByRole("alert").count()).toBe(0);

  await page.goto(`${origin}/#/jobs?customer=${job.request.pubkey.slice(0, 8)}`);
  await shows(job.id.slice(0, 8));
});

test("Earnings lists a refund", async () => {
  const { link, join, nwc, call } = await startWithDashboard();
  await join([flaky()], { ...nwc(), PRICE_MSATS: "5000" });
  const job = await call("flaky", { text: "this" });
  await job.refund();
  const { follow, shows } = await open(link);
  await follow("Earnings");
  await shows(new RegExp(`Refunds.*${job.id.slice(0, 8)}`, "s"));
});

test("a row that awaits payment, and the list's title, fit 320 px", async () => {
  const { link, origin, join, nwc, call } = await startWithDashboard();
  await join([flaky("Translation")], { ...nwc(), PRICE_MSATS: "5000" });
  await call("translation", { text: "a" }, { budget: 0, onInvoice() {} });
  const { page, shows } = await open(link, { viewport: { width: 320, height: 700 } });
  await page.goto(`${origin}/#/jobs?state=open&before=1000`);
  await shows(/Received.*Awaiting payment/s);
  expect(await page.evaluate(CLIPPED)).toBe(false);
  expect((await page.getByRole("heading", { name: "Older jobs" }).boundingBox())?.height).toBeLessThan(30);
});

test("dead relays are a warning and show no key, and a pool that hangs is not live", async () => {
  const address = `ws://127.0.0.1:${await freePort()}`;
  const { link } = await startWithDashboard({ env: { NOSTR_RELAYS: `${address}/?key=hush` } });
  const { page, follow, shows, text } = await open(link, { colorScheme: "light" });
  await shows("0 of 1");
  expect(await page.getByText("0 of 1").evaluate((figure) => getComputedStyle(figure).color)).toBe("rgb(192, 39, 45)");
  await follow("Relays");
  await shows(address);
  expect(await text()).not.toContain("hush");
  await page.route("**/api/status", () => {});
  await expect.poll(() => page.locator(".top .badge").innerText()).toBe("Not live");
});
