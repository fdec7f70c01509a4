import { defineRunner, JobError } from "openagents-node";

export const runner = defineRunner({
  name: "my-runner",
  description: "Counts the words of a text",
  meta: { tags: ["tool"] },
  sockets: { in: { text: { type: "string", required: true, examples: ["The quick brown fox"] } } },
  run(ctx) {
    const words = ctx.input.text.match(/\S+/g);
    // The customer sees the message of a JobError, and of no other error.
    if (!words) throw new JobError("The text has no words.");
    return { words: words.length };
  },
});
