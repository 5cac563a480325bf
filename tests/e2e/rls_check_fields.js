// node rls_check_fields.js < [[TYPE, VALUE]...]: prints each name in a value that Envoy's message TYPE does not have.
import { existsSync, readFileSync } from "node:fs";
import protobuf from "protobufjs";
import { includeDirs } from "./rls_protos.js";

const root = new protobuf.Root();
const folders = [...includeDirs, new URL("node_modules/protobufjs", import.meta.url).pathname];
root.resolvePath = (_, file) => folders.map((folder) => `${folder}/${file}`).find(existsSync) ?? file;
root.loadSync(
  [
    "config/bootstrap/v3/bootstrap",
    "extensions/filters/network/http_connection_manager/v3/http_connection_manager",
    "extensions/filters/http/ratelimit/v3/rate_limit",
    "extensions/filters/http/router/v3/router",
    "extensions/upstreams/http/v3/http_protocol_options",
  ].map((name) => `envoy/${name}.proto`),
  { keepCase: true },
);

function check(type, value, path) {
  if (type instanceof protobuf.Enum && !(value in type.values)) console.log(`${path}: ${value}`);
  if (!(type instanceof protobuf.Type) || typeof value !== "object") return;
  const { "@type": url, ...fields } = value;
  if (url) return check(root.lookupType(url.split("/")[1]), fields, path);
  for (const [name, inner] of Object.entries(fields)) {
    const field = type.fields[name]?.resolve();
    if (!field || field.repeated !== Array.isArray(inner)) {
      console.log(`${path}.${name}`);
      continue;
    }
    for (const item of field.repeated || field.map ? Object.values(inner) : [inner]) {
      check(field.resolvedType, item, `${path}.${name}`);
    }
  }
}

for (const [type, value] of JSON.parse(readFileSync(0, "utf8"))) check(root.lookupType(type), value, type);
