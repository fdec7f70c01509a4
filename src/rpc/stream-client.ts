import { type ServiceError, status } from "@grpc/grpc-js";
import { SECOND } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import type { PoolChannel } from "./channel.js";
import { FRAGMENT_BYTES, fragmentJoiner, READS_FRAGMENTS, toFragments } from "./fragments.js";
import { RpcError } from "./rpc-error.js";
import { JOIN_METHOD, KEEP_ALIVE_METHOD } from "./services.js";
import type { Connect, KeepAlive, NodeMessage } from "./stream.js";

const KEEP_ALIVE_TIMEOUT = 3 * SECOND;

/** Returns a function that opens the job stream to the pool over gRPC. */
export function connectByGrpc(channel: PoolChannel): Connect {
  return (receiver) => {
    const client = channel.client();
    const call = client.makeBidiStreamRequest(
      JOIN_METHOD.path,
      (encoded: Buffer) => encoded,
      JOIN_METHOD.responseDeserialize,
      channel.metadata({ [READS_FRAGMENTS]: "1" }),
    );
    const end = (error?: ServiceError): void => {
      // Reconnect from scratch, since the connection may be half-open or in grpc-js's own back-off. UNIMPLEMENTED only
      // means that this pool has no job stream, so that connection is kept for polling.
      if (error?.code !== status.UNIMPLEMENTED) channel.abandon(client);
      receiver.closed(error && closeReason(error));
    };
    /** Unknown until the pool's metadata has come. Until then, a large message and all after it are held back. */
    let readsFragments: boolean | undefined;
    const held: Parameters<typeof send>[] = [];
    function send(message: NodeMessage, sent?: () => void): void {
      const encoded = JOIN_METHOD.requestSerialize(message);
      // The pool may send no metadata before it has the hello.
      const mustWait = readsFragments === undefined && encoded.length > FRAGMENT_BYTES && !message.hello;
      if (mustWait || held.length > 0) return void held.push([message, sent]);
      const pieces = readsFragments ? toFragments(encoded, JOIN_METHOD.requestSerialize) : [encoded];
      // grpc-js calls back when it has buffered a message. It reaches the socket in the next turn of the event loop.
      for (const piece of pieces)
        call.write(piece, sent && piece === pieces.at(-1) ? () => setImmediate(sent) : undefined);
    }
    call.on("metadata", (metadata) => {
      readsFragments = metadata.get(READS_FRAGMENTS).length > 0;
      for (const [message, sent] of held.splice(0)) send(message, sent);
    });
    const join = fragmentJoiner(JOIN_METHOD.responseDeserialize);
    call.on("data", (message) => receiver.receive(join(message)));
    call.on("error", end);
    call.on("status", ({ code }) => code === status.OK && end());
    return { send, close: () => call.cancel() };
  };
}

/** Makes one `keepAlive` call. After a failure, the next one goes to the pool's next address. */
export function sendKeepAlive(channel: PoolChannel, message: KeepAlive): Promise<void> {
  const { path, requestSerialize, responseDeserialize } = KEEP_ALIVE_METHOD;
  const client = channel.client();
  const options = { deadline: Date.now() + KEEP_ALIVE_TIMEOUT };
  return new Promise((resolve) => {
    client.makeUnaryRequest(
      path,
      requestSerialize,
      responseDeserialize,
      message,
      channel.metadata(),
      options,
      (error) => {
        if (error) channel.abandon(client);
        resolve();
      },
    );
  });
}

function closeReason({ code, details }: ServiceError): Error {
  if (code === status.UNIMPLEMENTED) return new RpcError("UNIMPLEMENTED", details);
  return code === status.UNAUTHENTICATED || code === status.INVALID_ARGUMENT
    ? new SetupError(details)
    : new Error(details);
}
