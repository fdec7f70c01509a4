export { SetupError } from "../base/errors.js";
export type { Logger } from "../base/logger.js";
export type { RemoteFile } from "../files/remote-file.js";
export type { ListedAction, ListedParam, Listing } from "../nip90/listing.js";
export type { Charge, FeedbackReply } from "../nip90/reply.js";
export type { RatingSummary, Reputation } from "../nip90/reputation.js";
export type { EventTemplate, NostrEvent } from "../nostr/event.js";
export type { EncryptionScheme } from "../nostr/scheme.js";
export type { Sockets } from "../template/sockets.js";
export type { Attempt, AttemptEnding, Attempts } from "../wallet/attempts.js";
export { Budget } from "../wallet/budget.js";
export { FileAttempts } from "../wallet/file-attempts.js";
export {
  type Invoice,
  type InvoiceParams,
  OutcomeUnknown,
  type PaymentDirection,
  type PaymentLookup,
  type PayResult,
  type SettledPayment,
  type Wallet,
  type WalletInfo,
  WalletRefusal,
} from "../wallet/wallet.js";
export type { OfferedAction } from "./actions.js";
export { CallError, type CallErrorCode } from "./call-error.js";
export { Client } from "./client.js";
export type { CallInput, PlainRequest } from "./drafts.js";
export type { Job } from "./job.js";
export type { InvoiceToShow } from "./job-charges.js";
export type { JobHandle } from "./job-handle.js";
export { secretKeySigner } from "./keys.js";
export type {
  CallOptions,
  ClientOptions,
  DiscoverOptions,
  FileTransfers,
  ReputationOptions,
  ResumeOptions,
  Spending,
  TransferProgress,
} from "./options.js";
export type { Refund } from "./refund-claimant.js";
export type { Result } from "./reply-stream.js";
export type { Cipher, Signer } from "./signer.js";
export { type WebLn, WebLnWallet } from "./webln-wallet.js";
