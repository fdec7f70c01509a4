/** Why the relay will not do what a client asked, in the form of NIP-01's OK and CLOSED messages. */
export class RelayRefusal extends Error {
  constructor(prefix: "invalid" | "blocked" | "rate-limited", reason: string) {
    super(`${prefix}: ${reason}`);
  }
}
