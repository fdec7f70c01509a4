import { onTestFinished } from "vitest";
import { startRelay } from "../../src/relay-server/server.js";
import { Programs } from "../support/processes.js";

export const ECHO_NODE = "test/e2e/echo-node.js";
export const AWKWARD_TEXT =
  "\ufeff\"double\" 'single' \\ <b>&amp; {{in.k}}\nnew\r\nlines\t\0 NUL 👩‍👩‍👧 \u2028 日本語 ";

/** Programs that end with the test. */
export function testPrograms() {
  const programs = new Programs();
  onTestFinished(() => programs.close());
  return programs;
}

export async function builtInRelay() {
  const relay = await startRelay();
  onTestFinished(() => relay.close());
  return relay.url;
}
