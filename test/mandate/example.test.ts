import { expect, test } from "vitest";
import { testPrograms } from "../e2e/stack.js";

test("the example goes from discovery, by reputation and a vote, to a purchase and feedback", async () => {
  const program = testPrograms().spawn("dist/examples/agents/mandate.js");
  expect(await program.exited, program.lines.join("\n")).toEqual({ code: 0, signal: null });
  expect(program.stdout).toContain("  reveal: 2 yes, 1 no. It is approved.");
  expect(program.stdout.filter((line) => !line.startsWith(" "))).toEqual([
    "Found Test, which offers my-new-action.",
    "Those we follow give it 4 of 5.",
    'Bought "events, agents" for 2000 msats, under a cap of 5000.',
    "Left feedback. The provider now has 2 ratings.",
  ]);
});
