export const PROFILE = 0;
export const FOLLOWS = 3;
export const DELETION = 5;
export const LABEL = 1985;
export const FIRST_REQUEST = 5000;
export const LAST_REQUEST = 5999;
export const REQUEST_KINDS: readonly number[] = Array.from(
  { length: LAST_REQUEST - FIRST_REQUEST + 1 },
  (_, index) => FIRST_REQUEST + index,
);
/** The request kind whose `run-on` param names what is to be done. */
export const GENERIC_REQUEST = 5003;
export const FEEDBACK = 7000;
/** The event that tells other OpenAgents pools that one of their invoices was paid. */
export const PAYMENT_PROOF = 7001;
export const ZAP_REQUEST = 9734;
export const ZAP_RECEIPT = 9735;
/** A provider's heartbeat. No NIP defines it, but Amethyst hides a provider that has sent none for 15 minutes. */
export const HEARTBEAT = 11_998;
/** An application's own data (NIP-78). A relay keeps only the latest event for each `d` tag. */
export const APP_DATA = 30078;
export const ANNOUNCEMENT = 31990;

export function isRequestKind(kind: number): boolean {
  return Number.isInteger(kind) && kind >= FIRST_REQUEST && kind <= LAST_REQUEST;
}

export function isResultKind(kind: number): boolean {
  return kind >= resultKind(FIRST_REQUEST) && kind <= resultKind(LAST_REQUEST);
}

export function resultKind(requestKind: number): number {
  return requestKind + 1000;
}
