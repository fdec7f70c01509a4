import { chromium } from "playwright-core";
import { onPath } from "../support/path.js";

const executablePath = onPath("chromium");

export const NO_CHROMIUM = !executablePath;

export function launchChromium() {
  // Chromium has errands of its own on the internet, and must find no name for them.
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"];
  return chromium.launch({ executablePath, args });
}
