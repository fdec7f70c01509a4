import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { npubEncode } from "nostr-tools/nip19";
import { type Hex, keccak256, parseEther, toHex, zeroHash } from "viem";
import { generatePrivateKey } from "viem/accounts";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { type RuntimeOptions, type SocialOptions, SocialTools } from "../../../src/agent/index.js";
import { AddressGuard } from "../../../src/base/address-guard.js";
import { HOUR, MINUTE } from "../../../src/base/clock.js";
import { Programs } from "../../support/processes.js";
import { openScene } from "../rig.js";
import { startAnvil } from "./anvil.js";
import { announce, PREAPPROVED, rate, skewedClock } from "./rig.js";

const agent_uri = "https://agent.example/card.json";
const loopbackGuard = () => new AddressGuard({ isPublic: (address) => address === "127.0.0.1" });
const inline = (file: object) => `data:application/json;base64,${Buffer.from(JSON.stringify(file)).toString("base64")}`;

let anvil: Awaited<ReturnType<typeof startAnvil>>;
beforeAll(async () => {
  anvil = await startAnvil();
}, 120_000);
afterAll(() => anvil.close());

async function serve(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** An endpoint in front of anvil. `onSend` decides what becomes of a transaction, and its sender gets an error. */
function interpose(onSend: (forward: () => Promise<unknown>) => unknown) {
  return serve(async (request, response) => {
    const body = await text(request);
    const headers = { "content-type": "application/json" };
    const forward = async () => (await fetch(anvil.rpcUrl, { method: "POST", headers, body })).text();
    if (!body.includes("eth_sendRawTransaction")) return void response.writeHead(200, headers).end(await forward());
    await onSend(forward);
    response.writeHead(400).end();
  });
}

async function start(runtimeOptions: RuntimeOptions = {}, firstId = 0) {
  const scene = await openScene();
  const { identity, reputation } = await anvil.deployRegistries(firstId);
  const privateKey = generatePrivateKey();
  const optionsFor = (chain = {}, registry = {}): SocialOptions => ({
    card: { name: "Ada" },
    registry: {
      mainnet: { rpcUrl: anvil.rpcUrl, identity: identity.address, reputation: reputation.address, ...chain },
      privateKey,
      ...registry,
    },
  });
  let runtime: Awaited<ReturnType<typeof scene.open>> | undefined;
  async function restart(chain = {}, registry = {}) {
    await runtime?.disconnect();
    runtime = await scene.open({ policy: PREAPPROVED, ...runtimeOptions });
    return Object.assign(new SocialTools(runtime, optionsFor(chain, registry)), { runtime });
  }
  const social = await restart();
  const address = await social.chainAddress();
  await anvil.client.setBalance({ address, value: parseEther("1") });
  const register = (uri: string, owner = anvil.accounts[1]) => identity.write(owner, "register", uri);
  const sent = () => anvil.client.getTransactionCount({ address });
  return { ...scene, identity, reputation, social, address, optionsFor, restart, register, sent };
}

describe("registering", () => {
  test("happens once, however it is asked for", async () => {
    const { social, identity, register, sent } = await start();
    await register("");
    const outcomes = await Promise.allSettled([1, 2].map(() => social.register_erc8004({ agent_uri })));
    expect(outcomes).toMatchObject([
      { value: expect.stringMatching(/^Registered on-chain! Agent ID: 1, TX: 0x[0-9a-f]{64}$/) },
      { reason: { message: expect.stringContaining("Already registered! Agent ID: 1.") } },
    ]);
    expect([await sent(), (await identity.events("Registered"))[1]?.agentURI]).toEqual([1, agent_uri]);
  });

  test("is refused to a key that registered from elsewhere", async () => {
    const { social, address, register } = await start();
    await anvil.client.impersonateAccount({ address });
    await register(agent_uri, address);
    await expect(social.register_erc8004({ agent_uri })).rejects.toThrow("Already registered! Agent ID: 0.");
  });

  test("checks the gas first, as rating does", async () => {
    const { social, address, register, restart, sent } = await start();
    await register("");
    await anvil.client.setBalance({ address, value: 0n });
    const poor = new RegExp(`Insufficient ETH for gas \\(need 0\\.\\d+ ETH\\)\\. Please fund wallet ${address}`, "i");
    await expect(social.register_erc8004({ agent_uri })).rejects.toThrow(poor);
    await expect(social.give_feedback({ agent_id: "0", score: 5, comment: "" })).rejects.toThrow(poor);
    await anvil.client.setBalance({ address, value: parseEther("1") });
    await expect((await restart({ maxFee: 1e-9 })).register_erc8004({ agent_uri })).rejects.toThrow("over maxFee");
    expect(await sent()).toBe(0);
  });

  test("puts the id into the registration file, which names the Nostr key and nothing private", async () => {
    const { social, identity, us } = await start();
    await social.register_erc8004({ agent_uri });
    const { agentURI, file = "" } = await social.update_agent_card();
    expect([agentURI, JSON.parse(readFileSync(file, "utf8"))]).toEqual([
      agent_uri,
      {
        type: "https://eips.ethereum.org/EIPS/eip-8004#registration-v1",
        name: "Ada",
        description: "",
        version: "1.0.0",
        capabilities: [],
        services: [{ name: "nostr", endpoint: npubEncode(us) }],
        x402Support: false,
        active: true,
        registrations: [{ agentId: 0, agentRegistry: `eip155:31337:${identity.address}` }],
        supportedTrust: ["reputation"],
      },
    ]);
  });

  test("names a wrong address, and never the endpoint's URL", async () => {
    const { restart } = await start();
    const misled = await restart({ identity: anvil.accounts[1] });
    await expect(misled.register_erc8004({ agent_uri })).rejects.toThrow(`no contract at ${anvil.accounts[1]}`);
    const refused = await restart({ rpcUrl: `${await serve((_, response) => response.writeHead(401).end())}/api-key` });
    await expect(refused.register_erc8004({ agent_uri })).rejects.toThrow(/^The chain's endpoint failed(?!.*api-key)/s);
  });
});

describe("a transaction", () => {
  const calls = { register_erc8004: { agent_uri }, give_feedback: { agent_id: "0", score: 5, comment: "Fine" } };

  test.for(Object.entries(calls).flatMap(([type, args]) => ["before", "after"].map((when) => ({ type, args, when }))))(
    "of $type is made once if the agent is killed $when the chain has it",
    { timeout: 90_000 },
    async ({ type, args, when }) => {
      const { social, self, relay, register, restart, optionsFor, sent, address } = await start();
      await register("");
      const env = { DATA_DIR: social.runtime.settings.dataDir };
      await social.runtime.disconnect();
      const programs = new Programs();
      onTestFinished(() => programs.close());
      // While it is not mined, only the agent's own record knows of it.
      await anvil.client.setAutomine(false);
      onTestFinished(() => anvil.client.setAutomine(true));
      let hash: Hex | undefined;
      const rpcUrl = await interpose(async (forward) => {
        if (when === "after") hash = JSON.parse(String(await forward())).result;
        await program.end("SIGKILL");
      });
      const options = { relays: [relay.url], privateKey: toHex(self.secretKey).slice(2), policy: PREAPPROVED, env };
      const script = fileURLToPath(new URL("transact.fixture.js", import.meta.url));
      const program = programs.spawn(script, [JSON.stringify({ options, social: optionsFor({ rpcUrl }), type, args })]);
      await program.exited;
      expect(program.child.signalCode).toBe("SIGKILL");

      const mining = await interpose((forward) => forward().then(() => anvil.client.mine({ blocks: 1 })));
      const outcome = await (await restart({ rpcUrl: mining })).runtime.perform(type, args);
      expect(outcome).toMatchObject(
        type === "give_feedback"
          ? { result: expect.stringContaining(`Feedback submitted. TX: ${hash ?? "0x"}`) }
          : { reason: expect.stringContaining("Already registered! Agent ID: 1.") },
      );
      expect([await sent(), await anvil.client.getTransactionCount({ address, blockTag: "pending" })]).toEqual([1, 1]);
    },
  );

  test("that a crash cut short goes out at the next use of the chain, whatever that is", async () => {
    const { restart, sent } = await start();
    const cut = await restart({ rpcUrl: await interpose(() => void cut.runtime.disconnect()) });
    await expect(cut.register_erc8004({ agent_uri })).rejects.toThrow();
    expect(await sent()).toBe(0);
    await (await restart()).chainAddress();
    await expect.poll(sent).toBe(1);
  });

  test("that is not mined stays on record, until another has taken its nonce", async () => {
    const clock = skewedClock();
    const { restart, address, identity } = await start({ clock });
    // Each pause between two polls for a receipt takes the whole time-out.
    clock.after = (delay, task) => {
      if (delay === 1000) clock.skew += 2 * MINUTE;
      const timer = setTimeout(task, delay === 1000 ? 0 : delay);
      return () => clearTimeout(timer);
    };
    const unheard = await restart({ rpcUrl: await interpose(() => {}) });
    await expect(unheard.register_erc8004({ agent_uri })).rejects.toThrow("is not mined yet");
    await anvil.client.setNonce({ address, nonce: 1 });
    expect(await (await restart()).register_erc8004({ agent_uri })).toContain("Agent ID: 0,");
    expect(await identity.events("Registered")).toHaveLength(1);
  });
});

describe("discovery", () => {
  test.for([0, 1])("lists the chain's agents from id %i, beside Nostr's", async (first) => {
    const { social, register, stranger } = await start({}, first);
    const names = async (search = {}) => (await social.discover_agents(search)).map(({ name }) => name);
    announce(stranger, "Nostr");
    expect(await names()).toEqual(["Nostr"]);
    for (const name of "ABCDEF") await register(inline({ name, description: `Agent ${name}` }));
    expect(await names()).toEqual(["F", "Nostr", ..."EDCBA"]);
    expect([await names({ limit: 1 }), await names({ network: "testnet" })]).toEqual([["F"], ["Nostr"]]);
    expect(await social.discover_agents({ keyword: "agent a" })).toMatchObject([
      { id: `${first}`, owner: anvil.accounts[1], name: "A" },
    ]);
  });

  test("fetches no card from a private address", async () => {
    let requests = 0;
    const url = await serve((_, response) => response.end(`{"name":"Inside ${++requests}"}`));
    const { social, register, lines } = await start();
    await register(url);
    expect([await social.discover_agents(), requests]).toMatchObject([[{ id: "0", name: "" }], 0]);
    expect(JSON.stringify(lines)).toContain("is not a public address");
  });

  test("keeps a card for 24 hours, and skips one that is huge or no card", async () => {
    let requests = 0;
    const url = await serve(({ url }, response) => {
      if (url === "/ipfs/cid") response.end(`\ufeff{"name":"Version ${++requests}"}`);
      else response.end(url === "/huge" ? JSON.stringify({ name: "x".repeat(70_000) }) : "<html>");
    });
    const clock = skewedClock();
    const { register, restart } = await start({ clock, guard: loopbackGuard() });
    for (const uri of [`${url}/huge`, `${url}/page`, "ipfs://cid"]) await register(uri);
    const names = async () =>
      (await (await restart({}, { ipfsGateway: url })).discover_agents()).map((one) => one.name);
    expect(await names()).toEqual(["Version 1", "", ""]);
    clock.skew = 24 * HOUR - 5 * MINUTE;
    expect(await names()).toEqual(["Version 1", "", ""]);
    clock.skew = 24 * HOUR;
    expect(await names()).toEqual(["Version 2", "", ""]);
  });

  test("lets a message go to the key in the card of an address's own agent", async () => {
    const { social, identity, register, stranger, relay } = await start();
    const [, owner, giver] = anvil.accounts;
    stranger.publish(10050, [["relay", relay.url]]);
    await register(inline({ services: [{ name: "nostr", endpoint: npubEncode(stranger.pubkey) }] }));
    await register(inline({}), giver);
    await identity.write(giver, "transferFrom", giver, owner, 1n);
    await social.send_message({ to_address: owner, content: "Hello" });
    expect(stranger.inbox()).toEqual(["Hello"]);
    await expect(social.send_message({ to_address: "1", content: "x" })).rejects.toThrow("names no Nostr key");
    await expect(social.send_message({ to_address: giver, content: "x" })).rejects.toThrow(`No agent ${giver}`);
  });
});

test("an endpoint that limits eth_getLogs serves registering, look-ups and the agent's own ratings", async () => {
  const rpcUrl = await serve(async (request, response) => {
    const [body, headers] = [await text(request), { "content-type": "application/json" }];
    const { id, method, params } = JSON.parse(body);
    const refused = method === "eth_getLogs" && !(Number(params[0].toBlock) - Number(params[0].fromBlock) < 10);
    const answer = refused
      ? JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32600, message: "Use a range of up to 10 blocks." } })
      : await (await fetch(anvil.rpcUrl, { method: "POST", headers, body })).text();
    response.writeHead(200, headers).end(answer);
  });
  const { restart, register, reputation } = await start();
  await register("");
  const social = await restart({ rpcUrl });
  await social.register_erc8004({ agent_uri });
  const file = inline({ comment: "Said" });
  await reputation.write(anvil.accounts[2], "giveFeedback", 1n, 80, 0, "starred", "", "", file, zeroHash);
  await anvil.client.mine({ blocks: 30 });
  expect((await social.check_reputation()).onChain.ratings).toMatchObject([{ score: 4, comment: "Said" }]);
  expect((await social.check_reputation({ agent_address: anvil.accounts[1] })).ratings).toEqual([]);
});

describe("feedback", () => {
  test("is the score times 20, starred, with the comment in its file", async () => {
    const { social, reputation, register, address, sent } = await start();
    await register("");
    const give = (score: number, agent_id = "0") => social.give_feedback({ agent_id, score, comment: "Très bien" });
    expect(await give(4)).toEqual(await give(4));
    const [event, again] = await reputation.events("NewFeedback");
    const file = Buffer.from(await (await fetch(String(event?.feedbackURI))).arrayBuffer());
    expect([event, again]).toMatchObject([
      { agentId: 0n, value: 80n, valueDecimals: 0, tag1: "starred", feedbackHash: keccak256(file) },
      undefined,
    ]);
    expect(JSON.parse(file.toString())).toMatchObject({ clientAddress: `eip155:31337:${address}`, value: 80 });
    await give(2);
    await give(4);
    expect(await social.check_reputation({ agent_address: anvil.accounts[1] })).toMatchObject({
      ratings: [{ author: address, score: 4, comment: "Très bien", followed: true }],
    });
    await social.register_erc8004({ agent_uri });
    await expect(give(5, "1")).rejects.toThrow("cannot rate itself");
    await expect(give(5, "42")).rejects.toThrow("No agent 42");
    expect(await sent()).toBe(4);
  });

  test("counts each author once, and not the owner, the revoked or another measure", async () => {
    const { identity, reputation, register, restart, stranger, person } = await start();
    const [revoker, seller, buyer, friend, critic, other] = anvil.accounts;
    await register(inline({ services: [{ name: "nostr", endpoint: stranger.pubkey }] }));
    rate(person(), stranger.pubkey, 5);
    const give = (author: Hex, value: number, { decimals = 0, tag = "starred", hash = zeroHash as Hex } = {}) =>
      reputation.write(author, "giveFeedback", 0n, value, decimals, tag, "", "", inline({ comment: "Said" }), hash);
    await give(buyer, 100);
    await identity.write(seller, "transferFrom", seller, buyer, 0n);
    await give(friend, 8700, { decimals: 2 });
    await give(critic, 100);
    await give(critic, 0, { hash: keccak256("0x00") });
    await give(other, 60, { tag: "uptime" });
    await give(other, 5000);
    await give(revoker, 100);
    await reputation.write(revoker, "revokeFeedback", 0n, 1n);
    expect(await (await restart({}, { follows: [friend] })).check_reputation({ agent_address: "#0" })).toEqual({
      followed: { count: 1, average: 4 },
      strangers: { count: 1, average: 1 },
      ratings: [
        { author: friend, subject: buyer, score: 4, comment: "Said", followed: true },
        { author: critic, subject: buyer, score: 1, comment: "", followed: false },
      ],
    });
  });
});
