"""Calls Envoy's rate-limit service over /json and over gRPC. Either way a message is a dictionary, as proto3 JSON."""

import http.client
import json
import os
import time

import grpc
import pytest
import yaml
from google.protobuf import descriptor_pb2, descriptor_pool, duration_pb2, json_format, message_factory, wrappers_pb2

# The tests start programs while channels are open, and those programs do not inherit the channels.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

SHOULD_RATE_LIMIT = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"
HEALTH_CHECK = "/grpc.health.v1.Health/Check"
DAY_S = 86_400

# For a test that does not depend on the event loop.
one_loop = pytest.mark.parametrize("io", os.environ.get("SLUICE_IO", "uring").split(",")[:1])

# Both are numbered in order: an enum's values from 0, and a message's fields from 1.
ENUMS = {
    "Code": "UNKNOWN OK OVER_LIMIT",
    "Unit": "NO_UNIT SECOND MINUTE HOUR DAY MONTH YEAR WEEK",
    "Serving": "NO_STATUS SERVING NOT_SERVING SERVICE_UNKNOWN",
}
MESSAGES = {
    "Request": ["string domain", "repeated Descriptor descriptors", "uint32 hits_addend"],
    "Descriptor": ["repeated Pair entries", "Limit limit", "google.protobuf.UInt64Value hits_addend",
                   "bool is_negative_hits"],
    "Pair": ["string key", "string value"],
    "Limit": ["uint32 requests_per_unit", "Unit unit", "string name"],
    "Response": ["Code overall_code", "repeated Status statuses", "repeated Pair response_headers_to_add"],
    "Status": ["Code code", "Limit current_limit", "uint32 limit_remaining",
               "google.protobuf.Duration duration_until_reset"],
    "HealthRequest": ["string service"],
    "HealthResponse": ["Serving status"],
}


def build_messages():
    field_proto = descriptor_pb2.FieldDescriptorProto
    pool = descriptor_pool.DescriptorPool()
    file = descriptor_pb2.FileDescriptorProto(name="rls.proto", syntax="proto3")
    for module in (duration_pb2, wrappers_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
        file.dependency.append(module.DESCRIPTOR.name)
    for name, values in ENUMS.items():
        file.enum_type.add(name=name, value=[{"name": value, "number": n} for n, value in enumerate(values.split())])
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, declaration in enumerate(fields, 1):
            *repeated, kind, field_name = declaration.split()
            field = message.field.add(name=field_name, number=number,
                                      label=field_proto.LABEL_REPEATED if repeated else field_proto.LABEL_OPTIONAL)
            if kind.islower():
                field.type = field_proto.Type.Value("TYPE_" + kind.upper())
            else:
                field.type = field_proto.TYPE_ENUM if kind in ENUMS else field_proto.TYPE_MESSAGE
                field.type_name = "." + kind
    pool.Add(file)
    factory = message_factory.MessageFactory(pool)
    return [factory.GetPrototype(pool.FindMessageTypeByName(name))
            for name in ("Request", "Response", "HealthRequest", "HealthResponse")]


Request, Response, HealthRequest, HealthResponse = build_messages()


def encode_request(message):
    return json_format.ParseDict(message, Request()).SerializeToString()


def decode_response(data):
    return json_format.MessageToDict(Response.FromString(data))


def descriptor(*entries, **fields):
    """descriptor("account=acme", "path=/", hitsAddend=0)"""
    return {"entries": [dict(zip(("key", "value"), entry.split("=", 1))) for entry in entries], **fields}


def request(domain, *descriptors, **fields):
    """A descriptor of one entry may be given as its text: request("shop", "account=acme", hitsAddend=2)."""
    return {"domain": domain, "descriptors": [descriptor(d) if isinstance(d, str) else d for d in descriptors],
            **fields}


def without_resets(response):
    """The response less what depends on the time."""
    statuses = [{name: value for name, value in status.items() if name != "durationUntilReset"}
                for status in response["statuses"]]
    return {**response, "statuses": statuses}


def with_resets_as_days(response):
    """For windows of a day or more: each time until a reset becomes the number of the day that the reset begins."""
    def day_after(seconds):
        return round((time.time() + int(seconds.removesuffix("s"))) / DAY_S)

    for status in response["statuses"]:
        if "durationUntilReset" in status:
            status["durationUntilReset"] = day_after(status["durationUntilReset"])
    for header in response.get("responseHeadersToAdd", [])[2:]:
        header["value"] = day_after(header["value"])
    return response


def outcomes(response):
    """Each status as (code, hits left)."""
    return [(status["code"], status.get("limitRemaining", 0)) for status in response["statuses"]]


def rules(*nodes, domain="d"):
    return {f"{domain}.yaml": {"domain": domain, "descriptors": list(nodes)}}


def rule(key, hits, unit="day", **settings):
    return {"key": key, "rate_limit": {"unit": unit, "requests_per_unit": hits}, **settings}


def write_rules(folder, files):
    """`files` maps a name to YAML text, or to a value to be written as YAML. No reader sees half a file."""
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / ".draft").write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        (folder / ".draft").replace(folder / name)
    return folder


def keep_clear_of_end(window_s, seconds):
    """After this, no window of that length ends for so many seconds."""
    left_s = window_s - time.time() % window_s
    if left_s < seconds:
        time.sleep(left_s + 1)


def keep_clear_of_midnight():
    """Windows of a day or more all end at midnight UTC."""
    keep_clear_of_end(DAY_S, 120)


class JsonClient:
    """POST /json, on one connection."""

    def __init__(self, server):
        self.connection = http.client.HTTPConnection(server.address["http"], timeout=60)

    def call(self, message):
        self.connection.request("POST", "/json", json.dumps(message), {"Content-Type": "application/json"})
        reply = self.connection.getresponse()
        body = reply.read()
        assert reply.status in (200, 429), (reply.status, body)
        response = json.loads(body)
        assert response["overallCode"] == {200: "OK", 429: "OVER_LIMIT"}[reply.status]
        return response

    def close(self):
        self.connection.close()


class GrpcClient:
    """python3-grpcio, on a connection of its own. An error is raised as grpc.RpcError."""

    def __init__(self, server, *options):
        self.channel = grpc.insecure_channel(
            server.address["rls"], [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1), *options])
        self.stub = self.channel.unary_unary(SHOULD_RATE_LIMIT, encode_request, decode_response)

    def call(self, message, timeout=60, **options):
        return self.stub(message, timeout=timeout, **options)

    def health(self, service=""):
        check = self.channel.unary_unary(HEALTH_CHECK, HealthRequest.SerializeToString, HealthResponse.FromString)
        return json_format.MessageToDict(check(HealthRequest(service=service), timeout=60))["status"]

    def close(self):
        self.channel.close()


CLIENTS = {"json": JsonClient, "grpc": GrpcClient}
