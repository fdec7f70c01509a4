// A step of `npm run build`. These libraries' packages are many times the size of their code, since they hold tests,
// benchmarks or several builds. So each is bundled into the one built file that imports it, and is not installed.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const PACKAGES_BY_FILE = {
  "dist/src/dashboard/metrics.js": ["prom-client", "tdigest", "bintrees"],
  "dist/runners/search/bm25.js": ["minisearch"],
};

/** CommonJS code in an ES module needs a `require` of its own for Node's built-in modules. */
const REQUIRE = 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);';

function licenceOf(name: string): string {
  const folder = join("node_modules", name);
  const file = readdirSync(folder).find((one) => one.startsWith("LICENSE")) ?? "LICENSE";
  return `/* This file contains ${name}, under this licence:\n\n${readFileSync(join(folder, file), "utf8")}*/`;
}

for (const [file, packages] of Object.entries(PACKAGES_BY_FILE)) {
  const isInlined = (path: string, importer: string): boolean =>
    packages.includes(path) || (path.startsWith(".") && !importer.endsWith(join(file)));
  await build({
    entryPoints: [file],
    outfile: file,
    allowOverwrite: true,
    bundle: true,
    platform: "node",
    format: "esm",
    plugins: [
      {
        name: "only these packages",
        setup: ({ onResolve }) =>
          onResolve({ filter: /./ }, ({ path, importer }) =>
            !importer || isInlined(path, importer) ? undefined : { external: true },
          ),
      },
    ],
    banner: { js: REQUIRE },
    footer: { js: packages.map(licenceOf).join("\n") },
    logLevel: "warning",
  });
}
