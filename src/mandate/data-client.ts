import { SetupError } from "../base/errors.js";
import { parseFields } from "../base/json.js";
import { httpUrl } from "../base/settings/formats.js";
import { buy, collect, receiptOf, settle } from "./buying.js";
import { MandateError } from "./errors.js";
import { fetchEndpoint, readEndpointBody } from "./l402.js";
import type { MandateReceipt } from "./order.js";
import type { MandateRunOptions } from "./proposal.js";
import { payeeOf, type Seller } from "./purchase.js";
import type { MandateSession } from "./session.js";
import { type SessionConfig, SessionFactory } from "./session-factory.js";

/** What the sellers say. None of it is to be trusted. */
export interface MarketData {
  reports: { seller: string; text: string }[];
  /** These come from the first report that is JSON with a price: the millisats that a byte of result should cost. */
  price?: number;
  pair?: string;
  signal?: string;
}

export interface DataClientConfig extends Omit<SessionConfig, "sessionSecretKey"> {
  /** The one endpoint to buy from, which the mandate must name. By default, all of its sellers. */
  url?: string;
  /** The session key. */
  signerSecret?: string;
}

/** Buys what the planner needs from the mandate's sellers. The policy pays, out of the same cap as the job. */
export class DataClient {
  readonly #sessions: SessionFactory;
  readonly #url: string | undefined;

  constructor({ url, signerSecret, ...config }: DataClientConfig = {}) {
    this.#sessions = new SessionFactory({ ...config, sessionSecretKey: signerSecret });
    this.#url = url;
  }

  fetchMarket(proposalId: string, options: MandateRunOptions = {}): Promise<MarketData> {
    return this.#sessions.withSession(proposalId, options, (session) => this.#market(session));
  }

  async #market(session: MandateSession): Promise<MarketData> {
    const { mandate, say } = session.deps;
    const reports: MarketData["reports"] = [];
    for (const seller of chosen(mandate.sellers, this.#url)) {
      const { content, receipt } = await this.#buy(session, seller);
      say("data", `Got ${Buffer.byteLength(content)} bytes from ${payeeOf(seller)}, for ${receipt?.msats ?? 0} msats.`);
      reports.push({ seller: payeeOf(seller), text: content });
    }
    if (reports.length === 0) say("data", "The mandate names no seller of data.");
    const quote = reports.map(({ text }) => parseFields(text)).find(({ price }) => Number(price) > 0);
    if (!quote) return { reports };
    const [pair, signal] = [quote.pair, quote.signal].map((value) => (typeof value === "string" ? value : undefined));
    return { reports, price: Number(quote.price), pair, signal };
  }

  async #buy(session: MandateSession, seller: Seller): Promise<{ content: string; receipt?: MandateReceipt }> {
    const payee = payeeOf(seller);
    const pay = async (demand?: string): Promise<MandateReceipt> =>
      settle(session, payee, session.sign({ payee, demand, amountIn: (await session.statement()).left }));
    const paid = await receiptOf(session, payee);
    if (!("url" in seller)) return paid ? collect(session, seller, paid) : buy(session, seller, pay);

    if (!paid) {
      const free = await fetchEndpoint(session.deps, payee, (response) =>
        response.status === 402 ? undefined : readEndpointBody(response),
      );
      if (free !== undefined) return { content: free };
    }
    const receipt = paid ?? (await pay());
    if (!receipt.preimage) throw new MandateError(`${payee} is paid, but the wallet gave no preimage to prove it.`);
    const authorization = `L402 ${receipt.token}:${receipt.preimage}`;
    return { content: await fetchEndpoint(session.deps, payee, readEndpointBody, authorization), receipt };
  }
}

function chosen(sellers: Seller[], url?: string): Seller[] {
  if (!url) return sellers;
  const named = sellers.find((seller) => payeeOf(seller) === httpUrl.parse(url));
  if (!named)
    throw new SetupError("The mandate does not name this endpoint. Propose one that has it among its sellers.");
  return [named];
}
