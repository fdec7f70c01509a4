export interface JobInput {
  /** The value. For an `event` input that is the event's JSON, and for a `job` input that job's result. */
  data: string;
  /** `text`, `url`, `event` or `job`. Any other type is to be read as text. */
  type: string;
  marker: string;
  /** The id that an `event` or `job` input names. */
  ref?: string;
  /** The relay on which the customer says that id is found. */
  source?: string;
}

export interface JobParam {
  key: string;
  value: string[];
}

/** In millisats, with currency `bitcoin` and protocol `lightning`. */
export interface Amount {
  amount: number;
  currency: string;
  protocol: string;
}

/** A request, decrypted and parsed. Times are in milliseconds. */
export interface Job {
  /** The id of the request event. */
  id: string;
  kind: number;
  /** The `run-on` param, or `generic`. */
  runOn: string;
  description: string;
  customerPublicKey: string;
  /** The key that answers. */
  provider: string;
  /** The request named that key. One that names no provider is anyone's to answer. */
  addressed: boolean;
  timestamp: number;
  expiration: number;
  input: JobInput[];
  param: JobParam[];
  /** The `output` tag, or an empty string. */
  outputFormat: string;
  relays: string[];
  encrypted: boolean;
  bid?: Amount;
}

/** Whether the pool has to fetch the input before the job can run. */
export function isReference(input: JobInput): input is JobInput & { ref: string } {
  return input.ref !== undefined;
}
