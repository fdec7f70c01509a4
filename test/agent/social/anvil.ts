import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { type Abi, createTestClient, type Hex, http, publicActions, walletActions } from "viem";
import { foundry } from "viem/chains";

const require = createRequire(import.meta.url);

type Compiled = Record<"Identity" | "Reputation", { abi: Abi; evm: { bytecode: { object: string } } }>;

function compile(): Compiled {
  const content = readFileSync(new URL("registries.sol", import.meta.url), "utf8");
  const outputSelection = { "*": { "*": ["abi", "evm.bytecode.object"] } };
  const settings = { viaIR: true, optimizer: { enabled: true }, evmVersion: "cancun", outputSelection };
  const input = { language: "Solidity", sources: { registries: { content } }, settings };
  const { contracts, errors } = JSON.parse(require("solc").compile(JSON.stringify(input)));
  if (!contracts) throw new Error(JSON.stringify(errors));
  return contracts.registries;
}

/** A chain on loopback. The binary is started itself, since ending its npm wrapper could leave it running. */
export async function startAnvil() {
  const contracts = compile();
  const platform = `${process.platform}-${process.arch.replace("x64", "amd64")}`;
  const binary = join(dirname(require.resolve(`@foundry-rs/anvil-${platform}/package.json`)), "bin", "anvil");
  const child = spawn(binary, ["--host", "127.0.0.1", "--port", "0"], { stdio: ["ignore", "pipe", "inherit"] });
  const rpcUrl = await new Promise<string>((resolve, reject) => {
    child.on("error", reject).on("exit", () => reject(new Error("anvil has ended")));
    child.stdout.on("data", (text) => {
      const [, address] = /Listening on (\S+)/.exec(text) ?? [];
      if (address) resolve(`http://${address}`);
    });
  });
  const client = createTestClient({ mode: "anvil", chain: foundry, transport: http(rpcUrl), pollingInterval: 10 })
    .extend(publicActions)
    .extend(walletActions);
  const accounts = (await client.getAddresses()).map((one) => one.toLowerCase()) as [Hex, Hex, Hex, Hex, Hex, Hex];
  const mined = async (sent: Promise<Hex>) => client.waitForTransactionReceipt({ hash: await sent });

  async function deploy({ abi, evm }: Compiled["Identity"], ...args: unknown[]) {
    const bytecode: Hex = `0x${evm.bytecode.object}`;
    const receipt = await mined(client.deployContract({ abi, bytecode, args, account: accounts[0] }));
    const address = receipt.contractAddress as Hex;
    return {
      address,
      write: (account: Hex, functionName: string, ...args: unknown[]) =>
        mined(client.writeContract({ abi, address, account, functionName, args })),
      events: async (eventName: string) =>
        (await client.getContractEvents({ abi, address, eventName, fromBlock: 0n })).map(
          ({ args }) => args as Record<string, unknown>,
        ),
    };
  }

  return {
    rpcUrl,
    client,
    accounts,
    async deployRegistries(firstId = 0) {
      const identity = await deploy(contracts.Identity, firstId);
      return { identity, reputation: await deploy(contracts.Reputation, identity.address) };
    },
    async close() {
      child.kill();
      await once(child, "exit");
    },
  };
}
