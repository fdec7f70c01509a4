import type { MethodDefinition } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { protoPath } from "./services.js";

export interface Json {
  json: string;
}

export type JsonService = Record<string, MethodDefinition<Json, Json>>;

const definition = loadSync(protoPath("admin.proto"), { defaults: true });
const service = (name: string): unknown => definition[`openagents.v1.${name}`];

export const ADMIN = service("Admin") as JsonService;
export const REFUNDS = service("Refunds") as JsonService;
export const BACKUP = service("Backup") as { snapshot: MethodDefinition<Json, { data: Buffer }> };
