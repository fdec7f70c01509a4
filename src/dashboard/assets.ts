import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { Hono } from "hono";

const FILES = [
  ["/", "index.html", "text/html"],
  ["/main.js", "main.js", "text/javascript"],
  ["/main.css", "main.css", "text/css"],
  ["/icon.svg", "icon.svg", "image/svg+xml"],
] as const;

/** Serves the built page. These files contain no pool data, so they need no token. */
export function assetRoutes(): Hono {
  const manifest = createRequire(import.meta.url).resolve("openagents-node/package.json");
  const routes = new Hono();
  for (const [path, name, type] of FILES) {
    const text = readFileSync(join(manifest, "../dist/src/dashboard/page", name), "utf8");
    routes.get(path, (context) => context.body(text, 200, { "content-type": `${type}; charset=utf-8` }));
  }
  return routes;
}
