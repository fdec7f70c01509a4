import { parseFields } from "../base/json.js";

/** The data that a mandate's sellers returned. Treat all of it as untrusted. */
export interface MarketData {
  /** Each seller's answer, with its public key or URL. */
  reports: { seller: string; text: string }[];
  /**
   * From the first report that is JSON with a `price`. Over Lightning, the millisats that a byte of result should cost.
   * On a chain, how many of the token to buy one of the token to sell is worth.
   */
  price?: number;
  /** That report's `pair`. */
  pair?: string;
  /** That report's `signal`. */
  signal?: string;
}

export function marketOf(reports: MarketData["reports"]): MarketData {
  const quote = reports
    .map(({ text }) => parseFields(text))
    .find(({ price }) => Number(price) > 0 && Number(price) < Number.MAX_SAFE_INTEGER);
  if (!quote) return { reports };
  const [pair, signal] = [quote.pair, quote.signal].map((value) => (typeof value === "string" ? value : undefined));
  return { reports, price: Number(quote.price), pair, signal };
}
