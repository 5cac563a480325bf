// node rls_client.js ADDRESS: @grpc/grpc-js on Envoy's own protos. It reads one JSON command a line, and answers each
// with a line. test_rls_clients.py says what the commands mean.
import { createInterface } from "node:readline";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { includeDirs } from "./rls_protos.js";

const definition = loadSync("envoy/service/ratelimit/v3/rls.proto", { includeDirs, enums: String, longs: String });
const { RateLimitService } = grpc.loadPackageDefinition(definition).envoy.service.ratelimit.v3;
const connect = (options) =>
  new RateLimitService(process.argv[2], grpc.credentials.createInsecure(), {
    "grpc.enable_http_proxy": 0,
    "grpc.initial_reconnect_backoff_ms": 100,
    ...options,
  });
const plain = connect({});
const compressing = connect({ "grpc.default_compression_algorithm": grpc.compressionAlgorithms.gzip });

function asProto3Json(response) {
  for (const status of response.statuses) {
    if (status.durationUntilReset) status.durationUntilReset = `${status.durationUntilReset.seconds}s`;
  }
  return response;
}

function ask(request, { timeout_s, cancel_after_s, gzip, wait_for_ready }) {
  return new Promise((resolve) => {
    const call = (gzip ? compressing : plain).shouldRateLimit(
      request,
      new grpc.Metadata({ waitForReady: wait_for_ready }),
      { deadline: Date.now() + 1000 * timeout_s },
      (error, response) => resolve(error ? grpc.status[error.code] : asProto3Json(response)),
    );
    if (cancel_after_s) setTimeout(() => call.cancel(), 1000 * cancel_after_s);
  });
}

// Envoy's protos lack the health service. Each of its messages is one short field.
function health(service) {
  const request = Buffer.from([0x0a, service.length, ...Buffer.from(service)]);
  const statusOf = (response) => ["UNKNOWN", "SERVING", "NOT_SERVING"][response[1]];
  return new Promise((resolve) =>
    plain.makeUnaryRequest("/grpc.health.v1.Health/Check", (bytes) => bytes, statusOf, request, (error, status) =>
      resolve(error ? grpc.status[error.code] : status),
    ),
  );
}

for await (const line of createInterface({ input: process.stdin })) {
  const { requests, service, ...options } = JSON.parse(line);
  const answer = requests ? Promise.all(requests.map((request) => ask(request, options))) : health(service);
  console.log(JSON.stringify(await answer));
}
plain.close();
compressing.close();
