/** Thrown by a runner to fail a job. Unlike any other error's, its message is shown to the customer. */
export class JobError extends Error {
  override readonly name = "JobError";
}

/** A mistake in a setting, a runner or a command. Its message says how to mend it, so it needs no stack trace. */
export class SetupError extends Error {
  override readonly name = "SetupError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
