export { PlayAddresses, type PlayAddressOptions } from "./addresses.js";
export { PlayBank, type PlayBankOptions, type PlayPayment } from "./bank.js";
export { WALLET_DIALECTS, type WalletDialect } from "./dialects.js";
export type { PlayFaults, PlayRoute } from "./faults.js";
export { PlayWallet, playWalletId } from "./play-wallet.js";
export { type PlayConnectionOptions, type PlayServiceOptions, PlayWalletService } from "./service.js";
