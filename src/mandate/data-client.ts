import { SetupError } from "../base/errors.js";
import { httpUrl } from "../base/settings/formats.js";
import { buy, collect, receiptOf, settle } from "./buying.js";
import { connectVault, loadChain } from "./chain/connect.js";
import type { ChainConfig, ProposalId } from "./chain/types.js";
import { MandateError } from "./errors.js";
import { fetchEndpoint, readEndpointBody } from "./l402.js";
import { type MarketData, marketOf } from "./market.js";
import type { MandateReceipt } from "./order.js";
import type { MandateRunOptions } from "./proposal.js";
import { payeeOf, type Seller } from "./purchase.js";
import type { MandateSession } from "./session.js";
import { type SessionConfig, SessionFactory } from "./session-factory.js";
import { sessionKeyOf } from "./settings.js";

/**
 * The options of `new DataClient`.
 *
 * @example
 * ```ts
 * import { type DataClientConfig } from "openagents-node/agent";
 *
 * const config: DataClientConfig = { relays: ["wss://relay.example.com"], url: "https://data.example.com/prices" };
 * ```
 */
export interface DataClientConfig
  extends Omit<SessionConfig, "sessionSecretKey">,
    Omit<ChainConfig, "sessionSecretKey" | "networkPassphrase"> {
  /** The chain, as `eip155:<id>`. With it, `url` is an x402 endpoint, and the policy on that chain pays. */
  network?: string;
  /** The one endpoint to buy from, which the mandate must name. By default, all of its sellers. */
  url?: string;
  /**
   * The key of the mandate's `agent`, in hex or as an nsec. By default AGENT_SECRET_KEY, or else the key in DATA_DIR.
   */
  signerSecret?: string;
}

/**
 * Buys data for the planner from the mandate's sellers. The policy pays, out of the same cap as the job.
 *
 * @example
 * ```ts
 * import { DataClient } from "openagents-node/agent";
 *
 * declare const proposalId: string;
 * const { price, reports } = await new DataClient({ relays: ["wss://relay.example.com"] }).fetchMarket(proposalId);
 * ```
 */
export class DataClient {
  readonly #venue: SessionFactory | ChainConfig;
  readonly #url: string | undefined;

  constructor({ url, signerSecret, network, ...config }: DataClientConfig = {}) {
    this.#venue =
      (network ?? config.govVaultId ?? config.agentPolicyId)
        ? { ...config, networkPassphrase: network, sessionSecretKey: sessionKeyOf(signerSecret, config.env) }
        : new SessionFactory({ ...config, sessionSecretKey: signerSecret });
    this.#url = url;
  }

  /** Buys from each seller. What an earlier run paid for is fetched again, and not paid for again. */
  async fetchMarket(proposalId: ProposalId, options: MandateRunOptions = {}): Promise<MarketData> {
    const venue = this.#venue;
    if (venue instanceof SessionFactory)
      return venue.withSession(String(proposalId), options, (session) => this.#market(session));
    return (await loadChain()).buyMarketData(await connectVault(venue), this.#url, proposalId, options);
  }

  async #market(session: MandateSession): Promise<MarketData> {
    const { mandate, say } = session.deps;
    const reports: MarketData["reports"] = [];
    for (const seller of selectSellers(mandate.sellers, this.#url)) {
      const { content, receipt } = await this.#buy(session, seller);
      say("data", `Got ${Buffer.byteLength(content)} bytes from ${payeeOf(seller)}, for ${receipt?.msats ?? 0} msats.`);
      reports.push({ seller: payeeOf(seller), text: content });
    }
    if (reports.length === 0) say("data", "The mandate names no seller of data.");
    return marketOf(reports);
  }

  async #buy(session: MandateSession, seller: Seller): Promise<{ content: string; receipt?: MandateReceipt }> {
    const payee = payeeOf(seller);
    const pay = async (demand?: string): Promise<MandateReceipt> =>
      settle(session, payee, session.sign({ payee, demand, amountIn: (await session.statement()).left }));
    const paid = await receiptOf(session, payee);
    if (!("url" in seller)) return paid ? collect(session, seller, paid) : buy(session, seller, pay, seller.price);

    if (!paid) {
      const free = await fetchEndpoint(session.deps, payee, (response) =>
        response.status === 402 ? undefined : readEndpointBody(response),
      );
      if (free !== undefined) return { content: free };
    }
    const receipt = paid ?? (await pay());
    if (!receipt.preimage) throw new MandateError(`${payee} is paid, but the wallet gave no preimage to prove it.`);
    const authorization = `L402 ${receipt.token}:${receipt.preimage}`;
    return { content: await fetchEndpoint(session.deps, payee, readEndpointBody, { authorization }), receipt };
  }
}

function selectSellers(sellers: Seller[], url?: string): Seller[] {
  if (!url) return sellers;
  const named = sellers.find((seller) => payeeOf(seller) === httpUrl.parse(url));
  if (!named)
    throw new SetupError("The mandate does not name this endpoint. Propose one that has it among its sellers.");
  return [named];
}
