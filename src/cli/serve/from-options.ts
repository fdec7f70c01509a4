import { SetupError } from "../../base/errors.js";
import { fromText } from "../../template/from-text.js";
import type { SocketSchema } from "../../template/sockets.js";
import type { CommonOptions } from "../command.js";
import { parseService, readServices, type ServiceSpec } from "./services.js";

export interface ServeOptions extends CommonOptions {
  exec?: string;
  http?: string;
  mcp?: string;
  config?: string;
  name?: string;
  description?: string;
  price?: number;
  input?: string[];
  outputType?: string;
  tools?: string;
  showErrors?: boolean;
  env?: string[];
  header?: string[];
  concurrency?: number;
  timeout?: number;
  sandbox?: boolean;
}

const INPUT = /^(\w[\w-]*)(?::(string|integer|number|boolean|file))?(?:=(.*))?$/s;

/** The options that only some forms take. Elsewhere they are refused, since ignoring one would hide a mistake. */
const APPLIES_TO: Partial<Record<keyof ServeOptions, (keyof ServeOptions)[]>> = {
  name: ["exec", "http"],
  description: ["exec", "http"],
  input: ["exec", "http"],
  outputType: ["exec"],
  tools: ["mcp"],
  showErrors: ["mcp"],
  env: ["exec", "mcp"],
  header: ["http"],
  timeout: ["exec", "http", "mcp"],
};

/** Returns the services that a `serve` command line names. */
export function servicesOf(ready: string[], options: ServeOptions): ServiceSpec[] {
  for (const [option, forms] of Object.entries(APPLIES_TO)) {
    if (!(option in options) || forms.some((form) => form in options)) continue;
    const flag = option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    throw new SetupError(`--${flag} goes only with --${forms.join(" or --")}.`);
  }
  const { config, input, tools, header, timeout, sandbox: _sandbox, json: _json, ...same } = options;
  const { price, concurrency } = same;
  const own = {
    ...same,
    ...(timeout !== undefined && { timeoutSeconds: timeout }),
    ...(input && { sockets: { in: Object.fromEntries(input.map(parseInput)) } }),
    ...(header && { headers: Object.fromEntries(header.map(parseHeader)) }),
    ...(tools && { tools: tools.trim() === "all" ? "all" : tools.split(/[\s,]+/).filter(Boolean) }),
  };
  const services = [
    ...ready.map((runner) => parseService({ runner, price, concurrency }, runner)),
    ...["exec", "http", "mcp"].filter((form) => form in options).map((form) => parseService(own, `--${form}`)),
    ...(config ? readServices(config).map((service) => ({ price, concurrency, ...service })) : []),
  ];
  if (services.length > 0) return services;
  throw new SetupError("Say what to serve: a ready runner such as feed, or --exec, --http, --mcp or --config.");
}

function parseInput(text: string): [string, SocketSchema] {
  const [, name, type = "string", fallback] = INPUT.exec(text) ?? [];
  if (!name) {
    throw new SetupError(
      `--input ${text} must look like text, image:file or speed:integer=175. The types are string, integer, number, boolean and file.`,
    );
  }
  if (fallback === undefined) return [name, { type, required: true }];
  const value = fromText({ type }, fallback);
  if (type !== "string" && typeof value === "string")
    throw new SetupError(`--input ${text}: the default is no ${type}.`);
  return [name, { type, default: value }];
}

function parseHeader(line: string): [string, string] {
  const [, name, value = ""] = /^\s*([\w-]+)\s*:(.*)$/s.exec(line) ?? [];
  if (!name) throw new SetupError("A --header must look like 'Authorization: Bearer $API_KEY'.");
  return [name, value.trim()];
}
