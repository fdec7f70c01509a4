import type { Browser, BrowserContextOptions } from "playwright-core";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished } from "vitest";
import { launchChromium, NO_CHROMIUM } from "./chromium.js";

export const MARKUP = `<img src=x><b id="injected">${"long".repeat(20)}</b>`;
/** An expression that is true if anything is wider than its box. */
export const CLIPPED =
  "[...document.querySelectorAll('html, .card, .scrolls')].some((box) => box.scrollWidth > box.clientWidth)";
/** A picture of one pixel. */
export const PNG = {
  name: "dot.png",
  mimeType: "image/png",
  buffer: Buffer.from(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
    "base64",
  ),
};

/**
 * Starts Chromium for a file's tests, and returns a function that opens a page. A test fails if its page throws, breaks
 * its content policy, or loads anything but a job's files from another host.
 */
export function usePages() {
  let browser: Browser;
  beforeAll(async () => {
    if (!NO_CHROMIUM) browser = await launchChromium();
  });
  afterAll(() => browser?.close());
  beforeEach(({ skip }) => skip(NO_CHROMIUM, "There is no chromium on the PATH."));

  return async (link: string, options: BrowserContextOptions = {}) => {
    const page = await browser.newPage(options);
    const faults: unknown[] = [];
    page.on("pageerror", (error) => faults.push(error));
    page.on("console", (line) => line.text().startsWith("Failed to load resource") || faults.push(line.text()));
    page.on("request", (request) => {
      const { origin, pathname } = new URL(request.url());
      const isJobFile = request.resourceType() === "fetch" && /^\/(upload|[0-9a-f]{64})/.test(pathname);
      if (origin !== new URL(link).origin && !isJobFile) faults.push(request.url());
    });
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(link);
    const text = () => page.locator("main").innerText();
    const shows = (wanted: string | RegExp) => expect.poll(text).toMatch(wanted);
    const follow = (name: string) => page.getByRole("link", { name, exact: true }).click();
    const press = (name: string) => page.getByRole("button", { name }).click();
    const showsPicture = () =>
      expect.poll(() => page.evaluate("document.querySelector('.result img')?.naturalWidth")).toBe(1);
    return { page, text, shows, follow, press, showsPicture };
  };
}
