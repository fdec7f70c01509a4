import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { SetupError } from "../errors.js";
import { type Environment, type Format, setting } from "./environment.js";

/** The certificate and private key of one end of a TLS connection, in PEM. */
export interface TlsIdentity {
  certificate: Buffer;
  key: Buffer;
}

export const certificate: Format<Buffer> = {
  allowed: "a certificate in PEM, or the path of a file that holds one",
  parse(value) {
    const pem = pemOf(value);
    return pem.includes("-----BEGIN CERTIFICATE") && new X509Certificate(pem) ? pem : undefined;
  },
};

const certificateKey: Format<Buffer> = {
  allowed: "a private key in PEM with no passphrase, or the path of a file that holds one",
  secret: true,
  parse(value) {
    const pem = pemOf(value);
    return createPrivateKey({ key: pem, passphrase: "" }) && pem;
  },
};

/** Reads a certificate and its key from two settings, and checks that they match. */
export function tlsIdentity(env: Environment, certificateName: string, keyName: string): TlsIdentity | undefined {
  const shown = setting(env, certificateName, certificate);
  const key = setting(env, keyName, certificateKey);
  if (!shown && !key) return undefined;
  if (!shown || !key) throw new SetupError(`${certificateName} and ${keyName} go together. Set both, or neither.`);
  if (!new X509Certificate(shown).checkPrivateKey(createPrivateKey(key))) {
    throw new SetupError(`${keyName} is not the key of the certificate in ${certificateName}.`);
  }
  return { certificate: shown, key };
}

/** Where a variable must fit on one line, PEM is written with `\n`. */
function pemOf(value: string): Buffer {
  return value.includes("-----BEGIN") ? Buffer.from(value.replaceAll("\\n", "\n")) : readFileSync(value);
}
