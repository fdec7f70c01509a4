export type Scheme = "nip04" | "nip44";

export function schemeOf(ciphertext: string): Scheme {
  return ciphertext.includes("?iv=") ? "nip04" : "nip44";
}
