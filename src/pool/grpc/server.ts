import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { messageOf, SetupError } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { hostAndPort } from "../../base/settings/formats.js";
import type { ConnectorHandlers } from "../../rpc/connector.js";
import { CallBatch, CONNECTOR_CALLS, SERVER_OPTIONS } from "../../rpc/services.js";
import type { Access } from "../allow-list/access.js";
import type { NodeSessions } from "../nodes/node-sessions.js";
import { type AdminServiceDeps, addAdminServices } from "./admin.js";
import { callBatchService } from "./call-batch.js";
import { CallGuard } from "./call-guard.js";
import { connectorService } from "./connector.js";
import { JOB_STREAM_SERVICE, jobStreamService } from "./job-stream.js";
import type { PortSettings } from "./settings.js";

export interface GrpcServer {
  port: number;
  close(): void;
}

export interface GrpcServerDeps extends AdminServiceDeps {
  sessions: NodeSessions;
  connector: ConnectorHandlers;
  access: Access;
  log: Logger;
}

/** Serves the job stream, `PoolConnector` and the admin services on one port. */
export async function serveGrpc(deps: GrpcServerDeps, { host, port, tls }: PortSettings): Promise<GrpcServer> {
  const { sessions, connector, access, clock, log } = deps;
  const server = new Server(SERVER_OPTIONS);
  const guard = new CallGuard(access, log);
  server.addService(JOB_STREAM_SERVICE, jobStreamService(sessions, guard, clock));
  server.addService(Object.fromEntries(CONNECTOR_CALLS), connectorService(connector, guard));
  server.addService(CallBatch.service, callBatchService(connector, guard));
  addAdminServices(server, guard, deps);
  const address = hostAndPort(host, port);
  const credentials = tls
    ? ServerCredentials.createSsl(
        tls.ca ?? null,
        [{ cert_chain: tls.certificate, private_key: tls.key }],
        Boolean(tls.ca),
      )
    : ServerCredentials.createInsecure();
  try {
    const bound = await promisify(server.bindAsync.bind(server))(address, credentials);
    return { port: bound, close: () => server.forceShutdown() };
  } catch (error) {
    throw new SetupError(
      `The pool cannot listen on ${address} (${messageOf(error)}). Set another POOL_GRPC_BINDING_PORT or POOL_GRPC_BINDING_ADDRESS.`,
    );
  }
}
