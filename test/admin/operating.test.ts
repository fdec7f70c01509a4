import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { generateSecretKey, getPublicKey } from "nostr-tools";
import { expect, onTestFinished, test } from "vitest";
import { COMMAND, Programs } from "../support/processes.js";

test("a pool is rehearsed on `relay`, where `doctor` and `nodes` tell who is let in", async () => {
  const programs = new Programs();
  onTestFinished(() => programs.close());
  const rehearsal = programs.spawn(COMMAND, ["relay", "--port", "0", "--wallet", "--json"]);
  const { relay, wallets } = JSON.parse(await rehearsal.line("{"));
  const token = generateSecretKey();
  const list = join(programs.dir(), "auth.json");
  const rules = {
    [getPublicKey(token)]: { "*": { authorized: true } },
    "*": { submitJobRequestEvent: { authorized: true } },
  };
  writeFileSync(list, JSON.stringify(rules));
  const pool = await programs.pool({ NOSTR_RELAYS: relay, POOL_AUTH_SERVICE: list });
  const allowed = { ...pool.address, NODE_TOKEN: Buffer.from(token).toString("hex") };
  await programs.node({ ...allowed, NWC: wallets.provider, PRICE_MSATS: "1000" });

  const [known, stranger, nodes, paid] = await Promise.all([
    programs.command(["doctor"], allowed),
    programs.command(["doctor"], { ...allowed, NODE_TOKEN: "11".repeat(32) }),
    programs.command(["nodes"], pool.settings),
    programs.command(["ask", "my-new-action", "hello", "-b", "1000", "--json"], {
      NOSTR_RELAYS: relay,
      NWC: wallets.customer,
    }),
  ]);
  expect(known).toMatchObject({ code: 0, stdout: expect.stringContaining("lets this node in") });
  expect(stranger).toMatchObject({ code: 1, stdout: expect.stringMatching(/^fail +pool .*refuses this node/m) });
  expect(nodes.stdout).toMatch(new RegExp(`^${getPublicKey(token)} +My Node +connected +\\d +Keywords$`, "m"));
  expect(JSON.parse(paid.stdout)).toMatchObject({ paid: 1000 });
  expect((await rehearsal.end()).code).toBe(0);
});
