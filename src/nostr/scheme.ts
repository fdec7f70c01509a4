/** How the content of a Nostr event is encrypted: by NIP-44, or by the older NIP-04. */
export type EncryptionScheme = "nip04" | "nip44";

export function schemeOf(ciphertext: string): EncryptionScheme {
  return ciphertext.includes("?iv=") ? "nip04" : "nip44";
}
