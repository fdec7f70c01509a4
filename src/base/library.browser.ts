import * as ajv from "ajv";
import formats from "ajv-formats";
import json5 from "json5";
import * as re2js from "re2js";

interface Libraries {
  ajv: typeof ajv;
  "ajv-formats": typeof formats;
  json5: typeof json5;
  re2js: typeof re2js;
}

const LIBRARIES: Libraries = { ajv, "ajv-formats": formats, json5, re2js };

export function library<Name extends keyof Libraries>(name: Name): Libraries[Name] {
  return LIBRARIES[name];
}
