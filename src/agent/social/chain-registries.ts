import { loadOrCreateSecret } from "../../base/data-dir.js";
import { JobError, SetupError } from "../../base/errors.js";
import type { AgentContext } from "../engine/action-api.js";
import type { ChainRegistry } from "./chain/chain-registry.js";
import type { RegistrySettings } from "./options.js";
import type { NetworkName } from "./schemas.js";

type RegistriesDeps = Pick<AgentContext, "settings" | "pubkey" | "store" | "clock" | "closing">;

/** The ERC-8004 registries that the operator configured. viem is loaded only when one of them is used. */
export class ChainRegistries {
  readonly settings: RegistrySettings;
  /** The networks that are configured, mainnet first. */
  readonly networks: NetworkName[];
  readonly #deps: RegistriesDeps;
  readonly #opened = new Map<NetworkName, Promise<ChainRegistry>>();

  constructor(deps: RegistriesDeps, settings: RegistrySettings) {
    this.#deps = deps;
    this.settings = settings;
    this.networks = (["mainnet", "testnet"] as const).filter((network) => settings[network]);
  }

  /** Connects to a network's registry on first use. A connection that failed is tried again at the next call. */
  open(network: NetworkName = this.networks[0] ?? "mainnet"): Promise<ChainRegistry> {
    const opened = this.#opened.get(network) ?? this.#connect(network);
    this.#opened.set(network, opened);
    opened.catch(() => this.#opened.delete(network));
    return opened;
  }

  async #connect(network: NetworkName): Promise<ChainRegistry> {
    const { settings, pubkey } = this.#deps;
    const chain = this.settings[network];
    if (!chain) {
      throw new JobError(
        `No ERC-8004 registry is configured for ${network}. Set registry.${network}.rpcUrl, or use a Nostr key.`,
      );
    }
    await import("viem").catch((cause) => {
      throw new SetupError("An ERC-8004 registry needs the package viem. Run `npm install viem`.", { cause });
    });
    const { ChainRegistry } = await import("./chain/chain-registry.js");
    const key =
      this.settings.privateKey ?? loadOrCreateSecret(settings.dataDir, `agent-${pubkey.slice(0, 16)}.chain.key`);
    const { store, clock, closing } = this.#deps;
    return ChainRegistry.connect(chain, key, { values: store.values, clock, closing });
  }
}
