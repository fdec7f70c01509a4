/** A JSON schema. It may carry keywords of its own, and `required: true` in place of a parent's list. */
export type SocketSchema = Readonly<Record<string, unknown>>;

/** What a runner takes and what it gives, by name. */
export type Sockets = {
  readonly in?: Readonly<Record<string, SocketSchema>>;
  readonly out?: Readonly<Record<string, SocketSchema>>;
};
