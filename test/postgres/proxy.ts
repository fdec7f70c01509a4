import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { onTestFinished } from "vitest";

/** Stands between a pool and PostgreSQL on loopback, until the test ends. */
export async function startProxy(target: string) {
  const { hostname, port } = new URL(target);
  const links = new Set<{ client: Socket; server: Socket; frozen: boolean }>();
  let fatal: string | undefined;
  const proxy = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const link = { client, server: connect({ host: hostname, port: Number(port), noDelay: true }), frozen: false };
    links.add(link);
    for (const [from, to] of [
      [client, link.server],
      [link.server, client],
    ] as const) {
      from.on("error", () => {});
      from.on("end", () => link.frozen || to.end());
      from.on("close", () => link.frozen || to.end());
      from.on("data", (data) => {
        if (link.frozen) return;
        if (!fatal || !data.includes(fatal)) return void to.write(data);
        fatal = undefined;
        from.destroy();
        to.destroy();
      });
    }
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");

  const cut = () => {
    for (const { client, server } of links) for (const socket of [client, server]) socket.destroy();
    links.clear();
  };
  onTestFinished(() => {
    proxy.close();
    cut();
  });
  return {
    url: Object.assign(new URL(target), { host: `127.0.0.1:${(proxy.address() as AddressInfo).port}` }).href,
    cut,
    /** The present connections pass nothing more, and neither end is told. New ones work. */
    freeze() {
      for (const link of links) link.frozen = true;
    },
    /** Cuts a connection in place of passing on the next packet, either way, that holds the text. */
    cutAt(text: string) {
      fatal = text;
    },
  };
}
