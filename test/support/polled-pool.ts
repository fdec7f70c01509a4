import { Client, credentials, Metadata, Server, ServerCredentials } from "@grpc/grpc-js";
import { onTestFinished } from "vitest";
import { CALLS } from "../../src/rpc/services.js";
import { startRig } from "./rig.js";

const same = (bytes: Buffer) => bytes;

/** A pool that has only the unary calls of `PoolConnector` and knows none of our metadata, in front of one of ours. */
export async function startPolledRig(options: Parameters<typeof startRig>[0] = {}) {
  const rig = await startRig(options);
  const calls: { name: string; request: Record<string, unknown> }[] = [];
  const upstream = new Client(`127.0.0.1:${rig.pool.port}`, credentials.createInsecure());
  const server = new Server();
  for (const [name, { path, requestStream, responseStream, requestDeserialize }] of CALLS) {
    if (requestStream || responseStream) continue;
    const forward = (call, done) => {
      calls.push({ name, request: { ...requestDeserialize(call.request) } });
      const metadata = new Metadata();
      metadata.set("authorization", call.metadata.get("authorization")[0]);
      const forwarded = upstream.makeUnaryRequest(path, same, same, call.request, metadata, done);
      call.on("cancelled", () => forwarded.cancel());
    };
    server.register(path, forward, same, same, "unary");
  }
  const port = await new Promise<number>((resolve) =>
    server.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (_, bound) => resolve(bound)),
  );
  onTestFinished(() => {
    server.forceShutdown();
    upstream.close();
  });
  const join: typeof rig.join = (runners, env = {}) => rig.join(runners, { POOL_PORT: String(port), ...env });
  return { ...rig, join, joinDirectly: rig.join, calls };
}
