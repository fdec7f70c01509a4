import { sleep } from "../../../src/base/clock.js";
import type { Connector } from "../../../src/rpc/connector.js";
import { RpcError } from "../../../src/rpc/rpc-error.js";
import { StoreClosedError } from "../../../src/store/store.js";
import type { Timing } from "./network.js";
import type { Process } from "./process.js";

export interface CallEnd {
  process: Process;
  connector: Connector;
}

/** A node's unary calls. `reach` returns the pool that a call reaches, if any. If that pool dies, its calls fail. */
export function callsFrom(node: Process, reach: () => CallEnd | undefined, { latency }: Timing) {
  const away = () => new RpcError("UNAVAILABLE", "The pool is away.");
  const travel = () => sleep(node, latency());

  async function call(name: string, parameters: unknown[]) {
    await travel();
    const pool = reach();
    return new Promise((resolve, reject) => {
      if (!pool) throw away();
      pool.process.atExit(() => reject(away()));
      pool.process.run(() =>
        Reflect.get(
          pool.connector,
          name,
        )(...parameters).then(resolve, (error: Error) => reject(error instanceof StoreClosedError ? away() : error)),
      );
    }).finally(travel);
  }

  return new Proxy({} as Connector, {
    get:
      (_, name: string) =>
      (...parameters: unknown[]) =>
        call(name, parameters),
  });
}
