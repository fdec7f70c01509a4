/**
 * The JSON schema of one input or output. It may have custom keywords, and `required: true` makes the socket required.
 *
 * @example
 * ```ts
 * import type { SocketSchema } from "openagents-node";
 *
 * const times: SocketSchema = { type: "integer", minimum: 1, default: 2 };
 * ```
 */
export type SocketSchema = Readonly<Record<string, unknown>>;

/**
 * A runner's inputs and outputs, as JSON schemas by name. They are announced, so that a customer can build a request.
 *
 * @example
 * ```ts
 * import type { Sockets } from "openagents-node";
 *
 * const sockets = {
 *   in: { text: { type: "string", required: true } },
 *   out: { summary: { type: "string" } },
 * } as const satisfies Sockets;
 * ```
 */
export type Sockets = {
  /** The inputs. A request is validated against them. */
  readonly in?: Readonly<Record<string, SocketSchema>>;
  /** The names of required inputs. Use it for an object socket, whose own `required` lists its properties. */
  readonly required?: readonly string[];
  /** The outputs. They type the result. */
  readonly out?: Readonly<Record<string, SocketSchema>>;
};
