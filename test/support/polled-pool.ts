import { Client, credentials, Metadata, Server, ServerCredentials } from "@grpc/grpc-js";
import { onTestFinished } from "vitest";
import type { CallName } from "../../src/rpc/connector.js";
import { CONNECTOR_CALLS, FILE_CALLS } from "../../src/rpc/services.js";
import { startRig } from "./rig.js";

function authorizationOf(call) {
  const metadata = new Metadata();
  metadata.set("authorization", call.metadata.get("authorization")[0]);
  return metadata;
}

/**
 * Starts the rig behind a proxy that imitates another implementation's pool, so that nodes have to poll. The proxy
 * serves only the unary calls of `PoolConnector`, or with `streams` all of them, and drops our own metadata.
 */
export async function startPolledRig({
  streams = false,
  ...options
}: Parameters<typeof startRig>[0] & { streams?: boolean } = {}) {
  const rig = await startRig(options);
  const calls: { name: string; request: Record<string, unknown> }[] = [];
  const upstream = new Client(`127.0.0.1:${rig.pool.port}`, credentials.createInsecure());
  const server = new Server();
  /** Handlers that replace calls, by name. `pass` forwards the call, and throwing an error with a `code` fails it. */
  const overrides: Partial<Record<CallName, (request, pass: () => Promise<object>) => Promise<object>>> = {};
  for (const [name, method] of CONNECTOR_CALLS) {
    if (FILE_CALLS.includes(name) || name === "findStep" || name === "saveStep") continue;
    const { path, requestSerialize, requestDeserialize, responseSerialize, responseDeserialize } = method;
    if (method.requestStream || method.responseStream) {
      const pipe = (call) => {
        const sent = upstream.makeBidiStreamRequest(path, requestSerialize, responseDeserialize, authorizationOf(call));
        call
          .pipe(sent)
          .on("error", (error) => call.emit("error", error))
          .pipe(call);
      };
      if (streams) server.register(path, pipe, responseSerialize, requestDeserialize, "bidi");
      continue;
    }
    const forward = (call, done) => {
      const { request } = call;
      calls.push({ name, request: { ...request } });
      const metadata = authorizationOf(call);
      const pass = () =>
        new Promise<object>((resolve, reject) => {
          const answered = (error, response) => (error ? reject(error) : resolve(response));
          const sent = upstream.makeUnaryRequest(
            path,
            requestSerialize,
            responseDeserialize,
            request,
            metadata,
            answered,
          );
          call.on("cancelled", () => sent.cancel());
        });
      (overrides[name]?.(request, pass) ?? pass()).then((response) => done(null, response), done);
    };
    server.register(path, forward, responseSerialize, requestDeserialize, "unary");
  }
  const port = await new Promise<number>((resolve) =>
    server.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (_, bound) => resolve(bound)),
  );
  onTestFinished(() => {
    server.forceShutdown();
    upstream.close();
  });
  const join: typeof rig.join = (runners, env = {}) => rig.join(runners, { POOL_PORT: String(port), ...env });
  return { ...rig, join, joinDirectly: rig.join, calls, overrides };
}
