export type EncryptionScheme = "nip04" | "nip44";

export function schemeOf(ciphertext: string): EncryptionScheme {
  return ciphertext.includes("?iv=") ? "nip04" : "nip44";
}
