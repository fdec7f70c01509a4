/** @jsxImportSource openagents-node/agent */
import { Action, Agent, type AgentDefinition } from "openagents-node/agent";
import { z } from "zod";

/** Reads a page when asked to, and says what is on it. Run it with `new ActingAgent(runtime, Reader).start()`. */
export function Reader(): AgentDefinition {
  return (
    <Agent name="Reader" description="Reads web pages for you">
      <Action
        type="fetchRequest"
        description="Fetch the page at a URL"
        schema={z.object({ url: z.string() })}
        examples={[{ url: "https://example.com" }]}
        handler={async ({ data: { agent, message }, runtime }) => {
          // A stranger may have chosen the URL, and this fetch reaches public addresses only.
          const response = await runtime.fetch(message.args.url);
          const result = { status: response.status, text: await response.text() };
          await agent.addAction({ ...message, args: { ...message.args, result } });
          await agent.monologue("Say briefly what the page holds.");
        }}
      />
    </Agent>
  );
}
