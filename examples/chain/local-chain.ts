// A chain on loopback with two play tokens, the real Uniswap v2 contracts, and a seller of data that takes x402.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { serve } from "@hono/node-server";
import { x402Facilitator } from "@x402/core/facilitator";
import { type FacilitatorClient, x402ResourceServer } from "@x402/core/server";
import { toFacilitatorEvmSigner } from "@x402/evm";
import { registerExactEvmScheme } from "@x402/evm/exact/facilitator";
import { ExactEvmScheme } from "@x402/evm/exact/server";
import { paymentMiddleware } from "@x402/hono";
import { Hono } from "hono";
import {
  type Abi,
  createTestClient,
  erc20Abi,
  getAddress,
  type Hex,
  http,
  maxUint256,
  parseEther,
  publicActions,
  walletActions,
} from "viem";
import { generatePrivateKey, privateKeyToAddress } from "viem/accounts";
import { foundry } from "viem/chains";
import { PLAY_TOKEN } from "./artifacts.js";

const require = createRequire(import.meta.url);
export const NETWORK = "eip155:31337";

export interface LocalChain {
  rpcUrl: string;
  router: Hex;
  /** One `usd` buys about two `gold`. */
  usd: Hex;
  gold: Hex;
  /** Returns a new key that has ETH for gas. */
  newAccount(): Promise<{ key: Hex; address: Hex }>;
  give(token: Hex, to: string, amount: bigint): Promise<void>;
  balanceOf(token: Hex, owner: string): Promise<bigint>;
  /** Serves a price for this much `usd`, and returns its URL. */
  startSeller(payTo: string, amount: bigint): Promise<string>;
  close(): void;
}

export async function startLocalChain(): Promise<LocalChain> {
  const platform = `${process.platform}-${process.arch.replace("x64", "amd64")}`;
  const binary = join(dirname(require.resolve(`@foundry-rs/anvil-${platform}/package.json`)), "bin", "anvil");
  const anvil = spawn(binary, ["--host", "127.0.0.1", "--port", "0"], { stdio: ["ignore", "pipe", "inherit"] });
  process.once("exit", () => anvil.kill());
  const rpcUrl = await new Promise<string>((resolve, reject) => {
    anvil.on("error", reject).on("exit", () => reject(new Error("anvil has ended.")));
    anvil.stdout.on("data", (text) => {
      const [, address] = /Listening on (\S+)/.exec(text) ?? [];
      if (address) resolve(`http://${address}`);
    });
  });
  // The first of anvil's own accounts, for which it signs.
  const account = "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266";
  const client = createTestClient({
    mode: "anvil",
    chain: foundry,
    account,
    transport: http(rpcUrl),
    pollingInterval: 20,
    cacheTime: 0,
  })
    .extend(publicActions)
    .extend(walletActions);
  const deploy = async ({ abi, bytecode }: { abi: Abi; bytecode: string }, ...args: unknown[]): Promise<Hex> => {
    const hash = await client.deployContract({ abi, bytecode: `0x${bytecode.replace(/^0x/, "")}`, args });
    return getAddress((await client.waitForTransactionReceipt({ hash })).contractAddress ?? "");
  };
  const write = async (abi: Abi, address: Hex, functionName: string, ...args: unknown[]): Promise<void> => {
    await client.waitForTransactionReceipt({ hash: await client.writeContract({ abi, address, functionName, args }) });
  };

  const usd = await deploy(PLAY_TOKEN, "USD");
  const gold = await deploy(PLAY_TOKEN, "GOLD");
  const factory = await deploy(require("@uniswap/v2-core/build/UniswapV2Factory.json"), account);
  const routerBuild = require("@uniswap/v2-periphery/build/UniswapV2Router02.json");
  // The router's second argument is wrapped ETH, which no swap here uses.
  const router = await deploy(routerBuild, factory, usd);
  for (const token of [usd, gold]) await write(erc20Abi, token, "approve", router, maxUint256);
  await write(
    routerBuild.abi,
    router,
    "addLiquidity",
    usd,
    gold,
    parseEther("1000000"),
    parseEther("2000000"),
    0,
    0,
    account,
    maxUint256,
  );

  // x402's default facilitator is a public host. This one is the same code, in this process.
  const facilitator = new x402Facilitator();
  const signer = toFacilitatorEvmSigner({ ...client, address: account } as unknown as Parameters<
    typeof toFacilitatorEvmSigner
  >[0]);
  registerExactEvmScheme(facilitator, { signer, networks: NETWORK });
  const inProcess: FacilitatorClient = {
    verify: (payment, offer) => facilitator.verify(payment, offer),
    settle: (payment, offer) => facilitator.settle(payment, offer),
    getSupported: async () => facilitator.getSupported() as Awaited<ReturnType<FacilitatorClient["getSupported"]>>,
  };
  const sellers: { close(): void }[] = [];

  return {
    ...{ rpcUrl, router, usd, gold },
    async newAccount() {
      const key = generatePrivateKey();
      const address = privateKeyToAddress(key);
      await client.setBalance({ address, value: parseEther("10") });
      return { key, address };
    },
    give: (token, to, amount) => write(erc20Abi, token, "transfer", to, amount),
    balanceOf: (address, owner) =>
      client.readContract({ abi: erc20Abi, address, functionName: "balanceOf", args: [getAddress(owner)] }),
    async startSeller(payTo, amount) {
      const price = { asset: usd, amount: String(amount), extra: { name: "USD", version: "1" } };
      const resources = new x402ResourceServer(inProcess).register(NETWORK, new ExactEvmScheme());
      const app = new Hono()
        .use(
          paymentMiddleware(
            { "GET /price": { accepts: { scheme: "exact", network: NETWORK, payTo, price } } },
            resources,
          ),
        )
        .get("/price", (context) => context.json({ pair: "USD/GOLD", price: 2, signal: "buy" }));
      const server = serve({ fetch: app.fetch, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false });
      sellers.push(server);
      await once(server, "listening");
      return `http://127.0.0.1:${(server.address() as AddressInfo).port}/price`;
    },
    close() {
      for (const server of sellers) server.close();
      anvil.kill();
    },
  };
}
