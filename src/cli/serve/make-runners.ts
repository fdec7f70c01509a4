import * as runners from "openagents-node/runners";
import { SECOND } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { mapValues } from "../../base/json.js";
import type { Environment } from "../../base/settings/environment.js";
import { isPrivateSetting } from "../../base/settings/names.js";
import type { AnyRunner } from "../../node/runner/any-runner.js";
import type { JobRunner } from "../../node/runner/job-runner.js";
import type { READY_RUNNERS, ServiceSpec } from "./services.js";

const CLASSES: Record<(typeof READY_RUNNERS)[number], new (options?: object) => AnyRunner> = {
  feed: runners.FeedRunner,
  search: runners.SearchRunner,
  "document-retrieval": runners.DocumentRetrievalRunner,
  "text-generation": runners.TextGenerationRunner,
  "tool-selector": runners.ToolSelectorRunner,
};

/** Creates the runners of a service. `env` has the variables that its command or its headers may name. */
export async function makeRunners(service: ServiceSpec, env: Environment): Promise<AnyRunner[]> {
  if ("runner" in service) return [readyRunner(service)];
  const { timeoutSeconds, ...rest } = service;
  const timeout = timeoutSeconds && timeoutSeconds * SECOND;
  if ("http" in rest) {
    const { http, headers = {}, ...options } = rest;
    const expanded = mapValues(headers, (value) =>
      value.replace(/\$\{(\w+)\}|\$([a-z_]\w*)/gi, (_, braced, bare) => variable(env, braced ?? bare)),
    );
    return [runners.httpRunner({ ...options, timeout, url: http, headers: expanded })];
  }
  const variables = Object.fromEntries((rest.env ?? []).map((name) => [name, variable(env, name)]));
  if ("exec" in rest) {
    const { exec, ...options } = rest;
    return [runners.commandRunner({ ...options, timeout, command: exec, env: variables })];
  }
  const { mcp, ...options } = rest;
  return (await runners.mcpRunners({ ...options, timeout, command: mcp, env: variables })).runners;
}

function readyRunner({
  runner: name,
  options,
  price,
  concurrency,
}: Extract<ServiceSpec, { runner: string }>): AnyRunner {
  const runner = new CLASSES[name](options) as JobRunner;
  // A ready runner has no option for its price. Its meta is not read until it is registered.
  if (price !== undefined) Object.assign(runner.getMeta(), { prices: [{ amount: price }] });
  if (concurrency) runner.setRunInParallel(true, concurrency);
  return runner;
}

function variable(env: Environment, name: string): string {
  if (!/^\w+$/.test(name))
    throw new SetupError("Give a variable's name alone, and set its value in the environment or in .env.");
  if (isPrivateSetting(name))
    throw new SetupError(`${name} is one of the node's own settings, which are never passed on.`);
  const value = env[name] || env[name.toUpperCase()];
  if (!value) throw new SetupError(`The variable ${name} is not set. Set it in the environment, or in .env.`);
  return value;
}
