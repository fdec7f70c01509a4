export { PlayAddresses, type PlayAddressOptions } from "./addresses.js";
export { PlayBank, type PlayBankOptions, type PlayPayment } from "./bank.js";
export type { PlayFaults } from "./faults.js";
export { PlayWallet } from "./play-wallet.js";
export { type PlayServiceOptions, PlayWalletService } from "./service.js";
