import { defineConfig } from "vitest/config";
import all from "./vitest.config.js";

const FOLDERS = "base,nip90,outbox,relay-client,relay-server,rpc,template,wallet";
const FILES = "layout,limits,faults/delivery,faults/job,faults/runner";

/** The fast tier: tests of the core that start no program and need no build. Together they take under a minute. */
export default defineConfig({
  ...all,
  test: {
    ...all.test,
    include: [`test/{${FOLDERS}}/**/*.test.ts`, `test/{${FILES}}.test.ts`],
    exclude: ["test/base/dot-env.test.ts", "test/template/input-of.test.ts"],
    globalSetup: [],
  },
});
