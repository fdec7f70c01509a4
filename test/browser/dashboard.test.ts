import type { Browser, BrowserContextOptions } from "playwright-core";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { defineRunner } from "../../src/index.js";
import { shout } from "../client/rig.js";
import { flaky, startWithDashboard } from "../dashboard/rig.js";
import { launchChromium, NO_CHROMIUM } from "./chromium.js";

const MARKUP = `<img src=x><b id="injected">${"long".repeat(20)}</b>`;

let browser: Browser;
beforeAll(async () => {
  if (!NO_CHROMIUM) browser = await launchChromium();
});
afterAll(() => browser?.close());
beforeEach(({ skip }) => skip(NO_CHROMIUM, "There is no chromium on the PATH."));

/** The test fails if the page throws, breaks its content policy, or asks another host. */
async function open(link: string, options: BrowserContextOptions = {}) {
  const page = await browser.newPage(options);
  const faults: unknown[] = [];
  page.on("pageerror", (error) => faults.push(error));
  page.on("console", (line) => line.text().startsWith("Failed to load resource") || faults.push(line.text()));
  page.on("request", (request) => request.url().startsWith(new URL(link).origin) || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(link);
  const text = () => page.locator("main").innerText();
  const shows = (wanted: string | RegExp) => expect.poll(text).toMatch(wanted);
  const follow = (name: string) => page.getByRole("link", { name, exact: true }).click();
  return { page, text, shows, follow };
}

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
  const failed = await call("flaky", { text: "this" });
  const waiting = await call("flaky", { text: "wait" });
  await Promise.all(Array.from({ length: 50 }, () => call("shout", { text: "a" }).then((job) => job.result())));
  const rows = () => page.locator("tbody tr").count();
  await expect.poll(rows).toBe(50);
  await follow("Older");
  await expect.poll(rows).toBe(2);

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
  await shows('[["one","two"],7,"small"]');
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
  const clear = await call(MARKUP, { text: MARKUP });
  const encrypted = await call(MARKUP, { text: "kumquat" }, { encrypt: true });
  await Promise.all([clear.result(), encrypted.result()]);
  const { page, shows, text } = await open(link, { viewport: { width: 360, height: 700 } });
  for (const view of ["", "nodes", "jobs", "earnings", `jobs/${clear.id}`, "try"]) {
    await page.goto(`${origin}/#/${view}`);
    await page.reload();
    await shows(view === "earnings" ? /Earned\s+42 sats/ : MARKUP);
    expect(await page.locator("main img, #injected").count(), view).toBe(0);
    const clipped = "[...document.querySelectorAll('html, .card')].some((box) => box.scrollWidth > box.clientWidth)";
    expect(await page.evaluate(clipped), view).toBe(false);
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
