import type { MiddlewareHandler } from "hono";
import { bearerAuth } from "hono/bearer-auth";
import { secureHeaders } from "hono/secure-headers";
import { host, isLoopback } from "../base/settings/formats.js";

/**
 * Any site can point a name of its own at 127.0.0.1, or have a browser post there. The port is not checked, since a
 * tunnel may have another.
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

/** The token travels in a header. A cookie would be sent to every other port of this machine too. */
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
      imgSrc: self,
      connectSrc: self,
      baseUri: none,
      formAction: none,
      frameAncestors: none,
      // With this the browser itself refuses to turn a text into markup.
      requireTrustedTypesFor: ["'script'"],
    },
  });
}
