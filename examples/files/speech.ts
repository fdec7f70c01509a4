// Text to speech, with espeak-ng (`apt install espeak-ng`). Register `speech` on a node, and then:
//   openagents ask speech "Good morning" -o morning.wav
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { defineRunner } from "openagents-node";

export const speech = defineRunner({
  name: "speech",
  description: "Reads a text aloud",
  meta: { tags: ["tool"] },
  sockets: {
    in: {
      text: { type: "string", minLength: 1, maxLength: 10_000, required: true },
      voice: { type: "string", enum: ["en", "de", "es", "fr"], default: "en" },
    },
    out: { audio: { type: "file", accept: ["audio/wav"] } },
  },
  async run({ input, signal }) {
    const options = { signal, encoding: "buffer", maxBuffer: 100_000_000 } as const;
    const espeak = promisify(execFile)("espeak-ng", ["-v", input.voice, "--stdin", "--stdout"], options);
    // The text goes through stdin, where it cannot be taken for an option.
    espeak.child.stdin?.on("error", () => {}).end(input.text);
    return (await espeak).stdout;
  },
});
