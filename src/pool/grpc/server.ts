import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { messageOf, SetupError } from "../../base/errors.js";
import { hostAndPort } from "../../base/settings/formats.js";
import { CHANNEL_OPTIONS, JobStream } from "../../rpc/services.js";
import type { Access } from "../access.js";
import type { Pool } from "../pool.js";
import type { PoolSettings } from "../settings.js";
import { jobStreamService } from "./job-stream.js";

export interface GrpcServer {
  port: number;
  close(): void;
}

export async function serveGrpc(pool: Pool, access: Access, { host, port }: PoolSettings): Promise<GrpcServer> {
  const server = new Server(CHANNEL_OPTIONS);
  server.addService(JobStream.service, jobStreamService(pool.sessions, access));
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
