import { z } from "zod";
import { DAY, SECOND } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { fieldsOf, isRecord } from "../../base/json.js";
import { readJson5 } from "../../base/json5-file.js";
import { LIMITS } from "../../base/limits.js";

export const READY_RUNNERS = ["feed", "search", "document-retrieval", "text-generation", "tool-selector"] as const;

const count = z.int().min(0);
const anyObject = z.record(z.string(), z.unknown());
const commandLine = z.union([z.string(), z.array(z.string())]);
const schemas = z.record(z.string(), anyObject).optional();
const variableNames = z.array(z.string()).optional();

const priced = { price: count.optional(), concurrency: count.min(1).max(LIMITS.slotsPerRunner).optional() };
const limited = {
  ...priced,
  timeoutSeconds: count
    .min(1)
    .max(DAY / SECOND)
    .optional(),
  retries: count.optional(),
  payment: z.enum(["before", "after"]).optional(),
  freeJobsPerDay: count.optional(),
  meta: anyObject.optional(),
};
const named = {
  ...limited,
  name: z.string({ error: "Give the service a name" }),
  description: z.string().optional(),
  sockets: z.strictObject({ in: schemas, out: schemas, required: z.array(z.string()).optional() }).optional(),
  maxOutputBytes: count.optional(),
};

/** The forms of a service, by the field that tells them apart. */
const FORMS = {
  runner: z.strictObject({ ...priced, runner: z.enum(READY_RUNNERS), options: anyObject.optional() }),
  exec: z.strictObject({
    ...named,
    exec: commandLine,
    env: variableNames,
    outputType: z
      .string()
      .regex(/^[\w.+-]+\/[\w.+-]+$/, "It must be a MIME type, such as audio/wav")
      .optional(),
  }),
  http: z.strictObject({ ...named, http: z.string(), headers: z.record(z.string(), z.string()).optional() }),
  mcp: z.strictObject({
    ...limited,
    mcp: commandLine,
    env: variableNames,
    tools: z.union([z.literal("all"), z.array(z.string())]).default([]),
    showErrors: z.boolean().optional(),
  }),
};

/** One thing to serve, from the command line or from a `--config` file. */
export type ServiceSpec = z.infer<(typeof FORMS)[keyof typeof FORMS]>;

/** Validates a service. Throws a SetupError that starts with `where`, and names the field at fault. */
export function parseService(value: unknown, where: string): ServiceSpec {
  const [, form] = Object.entries(FORMS).find(([field]) => field in fieldsOf(value)) ?? [];
  if (!form) throw new SetupError(`${where}: a service needs one of ${Object.keys(FORMS).join(", ")}.`);
  const { data, error } = form.safeParse(value);
  if (data) return data;
  const faults = error.issues.map(({ path, message }) =>
    path.length > 0 ? `${path.join(".")}: ${message}.` : `${message}.`,
  );
  throw new SetupError(`${where}: ${faults.join(" ")}`);
}

/** Reads the services in a `--config` file, which may have comments and trailing commas. */
export function readServices(file: string): ServiceSpec[] {
  const config = readJson5(file);
  const services = isRecord(config) && Object.keys(config).length === 1 ? config.services : config;
  if (!Array.isArray(services)) throw new SetupError(`${file} must have the shape { "services": [ … ] }.`);
  return services.map((service, index) => parseService(service, `${file}, service ${index + 1}`));
}
