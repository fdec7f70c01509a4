import { defineConfig } from "vitest/config";
import all from "./vitest.config.js";

/** The tests that start no program and need no build. Together they take under a minute. */
const FAST = ["base", "nostr", "template", "nip90", "relay-client", "relay-server", "outbox", "wallet"];

export default defineConfig({
  ...all,
  test: {
    ...all.test,
    include: [...FAST.map((folder) => `test/${folder}/**/*.test.ts`), "test/{layout,limits}.test.ts"],
    globalSetup: [],
  },
});
