// The last step of `npm run build`: bundles the customer's commands.
import { rmSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { build, type Plugin } from "esbuild";
import { BUNDLE } from "./load.js";

/** Those of base/library's libraries that every call of an action needs. */
const BUNDLED_LIBRARIES = ["ajv", "ajv-formats", "json5"];

/** esbuild cannot follow a name that is a variable, so this spells the names out. They still load on first use. */
const libraries: Plugin = {
  name: "libraries",
  setup({ onLoad }) {
    const known = BUNDLED_LIBRARIES.map((name) => `name === "${name}" ? require("${name}") :`).join(" ");
    onLoad({ filter: /base[\\/]library\.js$/ }, () => ({
      contents: `export const library = (name) => ${known} require(name);`,
    }));
  },
};

rmSync(dirname(BUNDLE), { recursive: true, force: true });
await build({
  entryPoints: [fileURLToPath(new URL("entry.js", import.meta.url))],
  outfile: BUNDLE,
  bundle: true,
  platform: "node",
  // These are large and seldom needed, optional, or read a file of their own.
  external: ["undici", "pino", "pino-pretty", "bufferutil", "utf-8-validate", "tiny-secp256k1"],
  plugins: [libraries],
  // Only a script can have a code cache, and it has no `import`. Its value is the function that `runBundle` calls.
  format: "iife",
  globalName: "entry",
  supported: { "dynamic-import": false },
  define: { "import.meta.url": "bundlePath" },
  banner: { js: '(function (require, bundlePath) { "use strict";' },
  footer: { js: "return entry; })" },
  minify: true,
  lineLimit: 120,
  logLevel: "warning",
});
