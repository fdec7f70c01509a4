import { defineConfig } from "vitest/config";
import all from "./vitest.config.js";

const FOLDERS = "base,faults,nip90,outbox,relay-client,relay-server,rpc,template,wallet";

/** The fast tier: tests of the core that start no program and need no build. Together they take under a minute. */
export default defineConfig({
  ...all,
  test: {
    ...all.test,
    include: [`test/{${FOLDERS}}/**/*.test.ts`, "test/{layout,limits}.test.ts", "test/payments/ledger.test.ts"],
    exclude: ["test/faults/*processes.test.ts", "test/template/input-of.test.ts"],
    globalSetup: [],
  },
});
