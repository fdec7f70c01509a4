import { messageOf, SetupError } from "../../base/errors.js";
import { isRecord, parseJson } from "../../base/json.js";
import { type Limits, TIMING } from "../../base/limits.js";
import type { NodeProfile } from "../../nip90/announcement.js";
import { type ListedService, serviceOf } from "../../nip90/service.js";
import type { Hello } from "../../rpc/stream.js";
import type { RunnerRecord } from "../../store/tables/runner-table.js";
import type { ActionTemplate } from "../../template/template.js";
import { provesWallet } from "../../wallet/wallet-proof.js";
import { describeRunner, withSiblings } from "../routing/runner-registry.js";

const PROCESS_NAME = /^[\w-]{1,64}$/;

/** The validated first message of a job stream, in which a node describes itself. */
export interface NodeHello {
  /** The id of the node's process: its key, and the name that the process chose. */
  worker: string;
  profile: NodeProfile;
  wallet?: string;
  runners: { runner: RunnerRecord; timeout: number }[];
  actions: Map<string, ActionTemplate>;
  services: ListedService[];
}

/** Validates a node's hello. Throws a SetupError that says what is wrong. */
export function readHello(node: string, hello: Hello | null, limits: Limits): NodeHello {
  if (!hello || !PROCESS_NAME.test(hello.process)) {
    throw new SetupError("The first message must have a hello, with a process name of up to 64 letters and digits.");
  }
  if (hello.runners.length > limits.runnersPerNode) {
    throw new SetupError(`A node may have ${limits.runnersPerNode} runners; this one has ${hello.runners.length}.`);
  }
  const wallet = hello.wallet || undefined;
  // The pool books what a node reports of its wallet, so naming one is not enough.
  if (wallet && !provesWallet(hello.walletProof, wallet, node)) {
    throw new SetupError(
      "The node names a wallet, but does not prove that it has it. Upgrade openagents-node on the node.",
    );
  }
  const actions = new Map<string, ActionTemplate>();
  const services: ListedService[] = [];
  const runners = hello.runners.map(({ name, filter, timeout, ...announced }) => {
    try {
      const action = readAction(announced);
      const service = serviceOf(action);
      if (service && !/^[\w.-]{1,64}$/.test(service.id))
        throw new Error("meta.id must be up to 64 letters, digits, dots and hyphens.");
      actions.set(name, action);
      if (service) services.push(service);
      return {
        runner: describeRunner(node, name, filter ?? {}, { wallet, service: service?.id }),
        timeout: timeout || TIMING.run,
      };
    } catch (error) {
      throw new SetupError(`Runner ${JSON.stringify(name)}: ${messageOf(error)}`);
    }
  });
  const { name, description, picture } = hello;
  return {
    worker: workerId(node, hello.process),
    profile: { name, description, picture },
    wallet,
    runners: runners.map(({ runner, timeout }) => ({
      runner: withSiblings(
        runner,
        runners.map((other) => other.runner),
      ),
      timeout,
    })),
    actions,
    services,
  };
}

/** Names a node process. The id includes the node's key, so that no node can impersonate another's process. */
export function workerId(node: string, process: string): string {
  if (!PROCESS_NAME.test(process)) throw new SetupError("A process name has up to 64 letters and digits.");
  return `${node}/${process}`;
}

/** Parses an announced action. Throws a SetupError if `meta` or `sockets` is not a JSON object. */
export function readAction({ template, meta, sockets }: Record<keyof ActionTemplate, string>): ActionTemplate {
  return { template, meta: jsonObject(meta, "meta"), sockets: jsonObject(sockets, "sockets") };
}

function jsonObject(text: string, name: string): Record<string, unknown> {
  const value = parseJson(text || "{}");
  if (isRecord(value)) return value;
  throw new SetupError(`${name} must be a JSON object.`);
}
