import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { Hono } from "hono";
import { typeOfName } from "../files/extensions.js";

const FILES = ["index.html", "main.js", "main.css", "icon.svg"];

/** Returns the texts of a page's built files, by name. */
export function pageFiles(page: "dashboard" | "storefront"): Map<string, string> {
  const manifest = createRequire(import.meta.url).resolve("openagents-node/package.json");
  return new Map(FILES.map((name) => [name, readFileSync(join(manifest, "../dist/src", page, "page", name), "utf8")]));
}

/** Serves a page's files. They contain no pool data, so they need no token. */
export function assetRoutes(files: Map<string, string>): Hono {
  const routes = new Hono();
  for (const [name, text] of files) {
    const headers = { "content-type": `${typeOfName(name)}; charset=utf-8` };
    routes.get(name === "index.html" ? "/" : `/${name}`, (context) => context.body(text, 200, headers));
  }
  return routes;
}
