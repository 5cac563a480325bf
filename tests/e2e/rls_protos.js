// Where Envoy's own proto files are. They come with @grpc/grpc-js-xds, whose code the tests do not run.
import { fileURLToPath } from "node:url";

export const includeDirs = ["envoy-api", "xds", "googleapis", "protoc-gen-validate"].map((name) =>
  fileURLToPath(new URL(`node_modules/@grpc/grpc-js-xds/deps/${name}`, import.meta.url)),
);
