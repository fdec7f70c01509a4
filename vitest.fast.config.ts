import { defineConfig } from "vitest/config";
import all from "./vitest.config.js";

const FOLDERS = "base,relay-server,template";
const FILES = [
  "{layout,limits}",
  "nip90/{listing,purity,reply,request-event}",
  "relay-client/{query,relay-set}",
  "rpc/proto",
  "wallet/{budget,payer}",
];

/** The fast tier: tests of the core that start no program and need no build. Together they take under a minute. */
export default defineConfig({
  ...all,
  test: {
    ...all.test,
    include: [`test/{${FOLDERS}}/**/*.test.ts`, ...FILES.map((file) => `test/${file}.test.ts`)],
    exclude: ["test/base/dot-env.test.ts", "test/template/{input-of,default-template}.test.ts"],
    globalSetup: [],
    // Loading the source anew for each file would take longer than the tests.
    isolate: false,
  },
});
