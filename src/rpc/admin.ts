import type { MethodDefinition } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { protoPath } from "./services.js";

/** The one message type of proto/admin.proto: a method's arguments, or its result, as JSON text. */
export interface JsonMessage {
  json: string;
}

export type JsonService = Record<string, MethodDefinition<JsonMessage, JsonMessage>>;

const definition = loadSync(protoPath("admin.proto"), { defaults: true });
const service = (name: string): unknown => definition[`openagents.v1.${name}`];

export const ADMIN_SERVICE = service("Admin") as JsonService;
export const REFUNDS_SERVICE = service("Refunds") as JsonService;
export const BACKUP_SERVICE = service("Backup") as { snapshot: MethodDefinition<JsonMessage, { data: Buffer }> };
