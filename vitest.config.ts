import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import manifest from "./package.json" with { type: "json" };

// Runners import the package by its name. Tests give them the same source that they load themselves.
const alias = Object.entries(manifest.exports)
  .filter(([, built]) => built.startsWith("./dist/"))
  .map(([subpath, built]) => ({
    find: new RegExp(`^${manifest.name}${subpath.slice(1)}$`),
    replacement: fileURLToPath(new URL(built.replace("./dist/", "").replace(/\.js$/, ".ts"), import.meta.url)),
  }));

export default defineConfig({
  resolve: { alias },
  test: {
    include: ["test/**/*.test.{ts,tsx}"],
    globalSetup: ["test/support/build.ts", "test/postgres/setup.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000 } },
  },
});
