import { hash } from "node:crypto";
import { bls12_381 } from "@noble/curves/bls12-381.js";
import { serve } from "./serve.js";

const { shortSignatures: bls, utils } = bls12_381;
const PERIOD = 3;

/** A drand chain of quicknet's scheme, on loopback: BLS signatures on G1, of the hash of the round's number. */
export async function startBeacon(now: () => number = Date.now) {
  const secret = utils.randomSecretKey();
  const public_key = bls.getPublicKey(secret).toHex();
  const genesis_time = Math.floor(now() / 1000) - 3600;
  const info = { public_key, period: PERIOD, genesis_time, hash: hash("sha256", public_key) };
  const beacon = {
    url: "",
    down: false,
    schemeID: "bls-unchained-g1-rfc9380",
    timeOf: (round: number) => (genesis_time + (round - 1) * PERIOD) * 1000,
    sign(round: number) {
      const number = Buffer.alloc(8);
      number.writeBigUInt64BE(BigInt(round));
      return bls.sign(bls.hash(hash("sha256", number, "buffer")), secret).toHex();
    },
  };
  beacon.url = await serve(({ url }, response) => {
    if (beacon.down) return response.writeHead(503).end();
    if (url === "/info") return response.end(JSON.stringify({ ...info, schemeID: beacon.schemeID }));
    const round = Number(url?.replace("/public/", ""));
    if (!(beacon.timeOf(round) <= now())) return response.writeHead(425).end();
    const signature = beacon.sign(round);
    return response.end(
      JSON.stringify({ round, signature, randomness: hash("sha256", Buffer.from(signature, "hex")) }),
    );
  });
  return beacon;
}
