import type { Pool } from "../pool/pool.js";
import type { Dial } from "../relay-client/socket.js";
import type { MemoryRelay } from "../relay-server/memory-relay.js";
import type { Caller, Connector, ConnectorHandlers, RpcOptions } from "../rpc/connector.js";
import { CONNECTOR_CALLS } from "../rpc/services.js";
import type { Connect } from "../rpc/stream.js";

// In-memory replacements for WebSocket and gRPC connections. Like real ones, they deliver a message only after the call
// that sent it has returned.

/** Connects every relay URL to this one relay. */
export function dialInMemory(relay: MemoryRelay): Dial {
  return (_url, listener) => {
    queueMicrotask(() => listener.open());
    const connection = relay.connect((text) => queueMicrotask(() => listener.message(text)));
    return { send: (text) => queueMicrotask(() => connection.receive(text)), close: connection.close };
  };
}

/** Opens job streams to a pool. `node` is the node's public key. */
export function connectInMemory(pool: Pool, node: string): Connect {
  return (receiver) => {
    let open = true;
    const carry = (deliver: () => void): void => void (open && queueMicrotask(deliver));
    const close = (error?: Error): void => {
      carry(() => {
        session.closed();
        receiver.closed(error);
      });
      open = false;
    };
    const session = pool.sessions.accept(node, {
      send: (message) => carry(() => receiver.receive(structuredClone(message))),
      close,
    });
    return {
      send(message, sent) {
        carry(() => session.receive(structuredClone(message)));
        sent?.();
      },
      close,
    };
  };
}

/** Calls a pool's handlers directly. Each message is encoded and decoded, which fills in its defaults as gRPC would. */
export function connectorInMemory(handlers: ConnectorHandlers, node: string): Connector {
  const calls = CONNECTOR_CALLS.map(([name, method]) => {
    const handler = handlers[name] as (request: unknown, caller: Caller) => unknown;
    const request = (message: object): object => method.requestDeserialize(method.requestSerialize(message));
    const response = (message: object): object => method.responseDeserialize(method.responseSerialize(message));
    const call = (sent: object, { signal = new AbortController().signal, metadata }: RpcOptions = {}): unknown => {
      const read = method.requestStream ? recoded(sent, request) : request(sent);
      const answer = handler(read, { node, signal, metadata: (key) => metadata?.[key] });
      return method.responseStream ? recoded(answer, response) : (answer as Promise<object>).then(response);
    };
    return [name, call];
  });
  return Object.fromEntries(calls);
}

async function* recoded(messages: unknown, recode: (message: object) => object): AsyncIterable<object> {
  for await (const message of messages as AsyncIterable<object>) yield recode(message);
}
