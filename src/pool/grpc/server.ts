import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { messageOf, SetupError } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { hostAndPort } from "../../base/settings/formats.js";
import { CHANNEL_OPTIONS, JobStream, PoolConnector } from "../../rpc/services.js";
import type { Access } from "../access.js";
import { connectorHandlers } from "../connector/handlers.js";
import type { Pool } from "../pool.js";
import type { PoolSettings } from "../settings.js";
import { connectorService } from "./connector.js";
import { Gate } from "./gate.js";
import { jobStreamService } from "./job-stream.js";

export interface GrpcServer {
  port: number;
  close(): void;
}

export interface GrpcParts {
  pool: Pool;
  access: Access;
  log: Logger;
}

export async function serveGrpc({ pool, access, log }: GrpcParts, { host, port }: PoolSettings): Promise<GrpcServer> {
  const server = new Server(CHANNEL_OPTIONS);
  const gate = new Gate(access, log);
  server.addService(JobStream.service, jobStreamService(pool.sessions, gate));
  server.addService(PoolConnector.service, connectorService(connectorHandlers(pool), gate));
  const address = hostAndPort(host, port);
  try {
    const bound = await promisify(server.bindAsync.bind(server))(address, ServerCredentials.createInsecure());
    return { port: bound, close: () => server.forceShutdown() };
  } catch (error) {
    throw new SetupError(
      `The pool cannot listen on ${address} (${messageOf(error)}). Set another POOL_GRPC_BINDING_PORT.`,
    );
  }
}
