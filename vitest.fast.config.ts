import { defineConfig } from "vitest/config";
import all from "./vitest.config.js";

const FOLDERS = "base,nip90,relay-server,template";
const FILES =
  "layout,limits,wallet/budget,wallet/invoice,wallet/payer,relay-client/query,relay-client/relay-set,rpc/proto";

/** The fast tier: tests of the core that start no program and need no build. Together they take under a minute. */
export default defineConfig({
  ...all,
  test: {
    ...all.test,
    include: [`test/{${FOLDERS}}/**/*.test.ts`, `test/{${FILES}}.test.ts`],
    exclude: ["test/base/dot-env.test.ts", "test/template/{input-of,default-template}.test.ts"],
    globalSetup: [],
  },
});
