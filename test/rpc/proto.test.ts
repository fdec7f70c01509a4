import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { loadSync, type ServiceDefinition } from "@grpc/proto-loader";
import { expect, test } from "vitest";

interface Field {
  name: string;
  number: number;
  label: string;
  type: string;
  typeName: string;
}

interface Descriptor {
  name: string;
  field?: Field[];
  value?: Field[];
  oneofDecl: { name: string }[];
}

const pathOf = (name: string) => fileURLToPath(new URL(name, import.meta.url));
const nameOf = ({ type }: { type: object }) => (type as Descriptor).name;

function fieldText({ number, name, label, type, typeName }: Field, oneofs: Descriptor["oneofDecl"]) {
  // An optional field is a oneof of its own.
  const optional = oneofs.some((one) => one.name === `_${name}`);
  const shown = typeName || type.replace("TYPE_", "").toLowerCase();
  return `${number} ${name}${optional ? "?" : ""}: ${shown}${label === "LABEL_REPEATED" ? "[]" : ""}`;
}

// The table is what existing pools and SDKs were built from. It is not made from proto/, and never changes with it.
test("proto/ has the existing protocol's calls, messages and enums, field for field", () => {
  const { PoolConnector, ...types } = loadSync(pathOf("../../proto/pool_connector.proto"), { keepCase: true });
  const calls = Object.values(PoolConnector as ServiceDefinition).map((call) => {
    const request = `${call.requestStream ? "stream " : ""}${nameOf(call.requestType)}`;
    const response = `${call.responseStream ? "stream " : ""}${nameOf(call.responseType)}`;
    return `${call.path.replace(/^\/PoolConnector\//, "")}: ${request} -> ${response}`;
  });
  const shapes = Object.entries(types).map(([name, definition]) => {
    const { field, value, oneofDecl } = (definition as { type: Descriptor }).type;
    const parts = field?.map((one) => fieldText(one, oneofDecl)) ?? value?.map((one) => `${one.number} ${one.name}`);
    return `${name}: ${parts?.join(", ") || "none"}`;
  });
  expect([...calls, ...shapes].sort()).toEqual(
    readFileSync(pathOf("pool-connector.txt"), "utf8").trim().split(/\r?\n/),
  );
});
