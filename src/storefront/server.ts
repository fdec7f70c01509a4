import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { assetRoutes } from "../dashboard/assets.js";
import { sameOriginOnly } from "../dashboard/guards.js";
import { playRoutes, type SandboxAccount } from "../dashboard/play-routes.js";
import type { StorefrontConfig } from "./config.js";
import { siteFiles } from "./site.js";

/** Serves a sandbox's storefront on a free loopback port. */
export async function serveStorefront(
  config: StorefrontConfig,
  play?: SandboxAccount,
): Promise<{ link: string; close(): Promise<void> }> {
  const app = new Hono().use(sameOriginOnly).route("/", assetRoutes(siteFiles({ ...config, play: Boolean(play) })));
  if (play) app.route("/play", playRoutes(play));
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    link: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    close: async () => server.close().closeAllConnections(),
  };
}
