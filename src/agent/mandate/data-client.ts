import { parseFields } from "../../wallet/foreign.js";
import { buy, collect, receiptOf, settle } from "./buying.js";
import { MandateError } from "./errors.js";
import { bodyOf, visit } from "./l402.js";
import type { Receipt } from "./order.js";
import { payeeOf, type Seller } from "./purchase.js";
import type { Session } from "./session.js";

/** What the sellers say. None of it is to be trusted. */
export interface MarketData {
  reports: { seller: string; text: string }[];
  /** These come from the first report that is JSON with a price: the millisats that a byte of result should cost. */
  price?: number;
  pair?: string;
  signal?: string;
}

/** Buys what the planner needs from the mandate's sellers. The policy pays, out of the same cap as the job. */
export class DataClient {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  async fetchMarket(): Promise<MarketData> {
    const { mandate, say } = this.#session.parts;
    const reports: MarketData["reports"] = [];
    for (const seller of mandate.sellers) {
      const { content, receipt } = await this.#buy(seller);
      say("data", `Got ${Buffer.byteLength(content)} bytes from ${payeeOf(seller)}, for ${receipt?.msats ?? 0} msats.`);
      reports.push({ seller: payeeOf(seller), text: content });
    }
    if (reports.length === 0) say("data", "The mandate names no seller of data.");
    const quote = reports.map(({ text }) => parseFields(text)).find(({ price }) => Number(price) > 0);
    if (!quote) return { reports };
    const [pair, signal] = [quote.pair, quote.signal].map((value) => (typeof value === "string" ? value : undefined));
    return { reports, price: Number(quote.price), pair, signal };
  }

  async #buy(seller: Seller): Promise<{ content: string; receipt?: Receipt }> {
    const session = this.#session;
    const payee = payeeOf(seller);
    const pay = async (demand?: string): Promise<Receipt> =>
      settle(session, payee, session.sign({ payee, demand, amountIn: (await session.statement()).left }));
    const paid = await receiptOf(session, payee);
    if (!("url" in seller)) return paid ? collect(session, seller, paid) : buy(session, seller, pay);

    const { fetch } = session.parts;
    if (!paid) {
      const response = await visit(fetch, payee);
      if (response.status !== 402) return { content: await bodyOf(response) };
      await response.body?.cancel();
    }
    const receipt = paid ?? (await pay());
    if (!receipt.preimage) throw new MandateError(`${payee} is paid, but the wallet gave no preimage to prove it.`);
    return { content: await bodyOf(await visit(fetch, payee, `L402 ${receipt.token}:${receipt.preimage}`)), receipt };
  }
}
