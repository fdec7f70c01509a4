/** The relay refuses what a client asked. The message has the form of a reason in NIP-01's OK and CLOSED messages. */
export class RelayRefusal extends Error {
  constructor(prefix: "invalid" | "blocked" | "rate-limited", reason: string) {
    super(`${prefix}: ${reason}`);
  }
}
