import type { MiddlewareHandler } from "hono";
import { bearerAuth } from "hono/bearer-auth";
import { secureHeaders } from "hono/secure-headers";
import { host, isLoopback } from "../base/settings/formats.js";

/**
 * Guards against DNS rebinding and cross-site requests: the Host must be loopback, and the Origin must match it. The
 * port is not checked, since a tunnel may use another one.
 */
export const sameOriginOnly: MiddlewareHandler = async (context, next) => {
  const named = context.req.header("host")?.toLowerCase() ?? "";
  const origin = context.req.header("origin");
  if (!isLoopback(host.parse(named.replace(/:\d+$/, "")) ?? "")) {
    return context.json({ error: "The dashboard answers only as localhost. From afar, use a tunnel." }, 403);
  }
  if (origin !== undefined && origin !== `http://${named}`) {
    return context.json({ error: "The dashboard takes no requests from another site." }, 403);
  }
  return next();
};

/** Requires the token as a bearer header. A cookie would also be sent to every other port of this machine. */
export function requireToken(token: string): MiddlewareHandler {
  const message = { error: "Open the link that the pool printed when it last started." };
  return bearerAuth({
    token,
    noAuthenticationHeader: { message },
    invalidAuthenticationHeader: { message },
    invalidToken: { message },
  });
}

export function strictHeaders(): MiddlewareHandler {
  const [self, none] = [["'self'"], ["'none'"]];
  return secureHeaders({
    strictTransportSecurity: false,
    contentSecurityPolicy: {
      defaultSrc: none,
      scriptSrc: self,
      styleSrc: self,
      imgSrc: [...self, "blob:"],
      mediaSrc: ["blob:"],
      connectSrc: self,
      baseUri: none,
      formAction: none,
      frameAncestors: none,
      // Trusted Types make the browser itself refuse to turn a string into markup.
      requireTrustedTypesFor: ["'script'"],
    },
  });
}
