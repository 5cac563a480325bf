"""A slow, obvious rate-limit service, written from the description of envoyproxy/ratelimit and not from Sluice."""

import collections
import dataclasses
import re

from rls import DAY_S

LENGTHS_S = {"SECOND": 1, "MINUTE": 60, "HOUR": 3600, "DAY": DAY_S, "WEEK": 7 * DAY_S, "MONTH": 30 * DAY_S,
             "YEAR": 365 * DAY_S}
UNLIMITED = 2**32 - 1


def value_of(node):
    value = node.get("value")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def fits(pattern, value):
    return "*" in pattern and re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), value, re.S)


def child_for(parent, key, value):
    children = [child for child in parent.get("descriptors", []) if child["key"] == key]
    exact = [child for child in children if value and value_of(child) == value]
    patterns = [child for child in children if fits(value_of(child), value)]
    any_value = [child for child in children if not value_of(child)]
    return next(iter(exact + patterns + any_value), None)


def without_zeros(message):
    return {name: value for name, value in message.items() if value}


@dataclasses.dataclass
class Hit:
    """A descriptor that has a rule."""
    limit: dict  # as `rate_limit` in a file
    names: tuple  # the keys and values that name its counter
    path: list  # the nodes that led to the rule; none for a descriptor's own limit
    cost: int = 0
    is_negative: bool = False
    counter: tuple = ()
    count: int = 0  # with this hit and the request's earlier ones

    def has(self, setting):
        return self.path and self.path[-1].get(setting)

    @property
    def most(self):
        return self.limit.get("requests_per_unit", 0)

    @property
    def unit(self):
        return self.limit["unit"].upper()

    @property
    def exceeds(self):
        return bool(self.counter) and not self.is_negative and self.count > self.most

    @property
    def is_over(self):
        return self.exceeds and not self.has("shadow_mode")


class Model:
    def __init__(self, files, refusals="charged", shadow=False, headers=False):
        self.refusals, self.shadow, self.headers = refusals, shadow, headers
        self.counts = {}
        self.metrics = collections.Counter()  # by (name, domain, key1, key2)
        self.load(files)

    def load(self, files):
        self.domains = {file["domain"]: file for file in files}

    def match(self, domain, descriptor):
        if domain not in self.domains:
            return None
        entries = [(entry.get("key", ""), entry.get("value", "")) for entry in descriptor.get("entries", [])]
        if own := descriptor.get("limit"):
            return Hit({"unit": own["unit"], "requests_per_unit": own.get("requestsPerUnit", 0)}, tuple(entries), [])
        node, path, names = self.domains[domain], [], []
        for key, value in entries:
            node = child_for(node, key, value)
            if node is None:
                return None
            path.append(node)
            names.append((key, value_of(node) if node.get("share_threshold") else value))
        return Hit(node["rate_limit"], tuple(names), path) if "rate_limit" in node else None

    def call(self, request, now_s):
        domain, descriptors = request["domain"], request["descriptors"]
        hits = [self.match(domain, descriptor) for descriptor in descriptors]
        replaced = {other["name"] for hit in hits if hit for other in hit.limit.get("replaces", [])}
        hits = [hit if hit and hit.limit.get("name") not in replaced else None for hit in hits]

        counts = collections.ChainMap({}, self.counts)
        for hit, descriptor in zip(hits, descriptors):
            if not hit:
                continue
            hit.cost = int(descriptor.get("hitsAddend", max(request.get("hitsAddend", 0), 1)))
            hit.is_negative = descriptor.get("isNegativeHits", False)
            if not hit.limit.get("unlimited"):
                hit.counter = (domain, hit.names, hit.unit, now_s // LENGTHS_S[hit.unit])
                hit.count = self.charge(counts, hit)
            self.count_hits(domain, hit)

        quotas = [hit.is_over for hit in hits if hit and hit.has("quota_mode")]
        is_over = any(hit.is_over for hit in hits if hit and not hit.has("quota_mode")) or (quotas and all(quotas))
        statuses = []
        for hit in hits:
            if not hit or not hit.counter:
                statuses.append({"code": "OK", "limitRemaining": UNLIMITED} if hit else {"code": "OK"})
                continue
            if not is_over or self.refusals == "charged" or hit.has("metadata") == {"refusals": "charged"}:
                self.charge(self.counts, hit)
            statuses.append(self.status_of(hit, now_s))
        return without_zeros({"overallCode": "OVER_LIMIT" if is_over and not self.shadow else "OK",
                              "statuses": statuses, "responseHeadersToAdd": self.headers_for(statuses)})

    @staticmethod
    def charge(counts, hit):
        counts[hit.counter] = max(0, counts.get(hit.counter, 0) + (-hit.cost if hit.is_negative else hit.cost))
        return counts[hit.counter]

    def status_of(self, hit, now_s):
        return without_zeros({
            "code": "OVER_LIMIT" if hit.is_over else "OK",
            "currentLimit": without_zeros({"requestsPerUnit": hit.most, "unit": hit.unit,
                                           "name": hit.limit.get("name")}),
            "limitRemaining": 0 if hit.exceeds else max(0, hit.most - self.counts.get(hit.counter, 0)),
            "durationUntilReset": f"{LENGTHS_S[hit.unit] - now_s % LENGTHS_S[hit.unit]}s"})

    def headers_for(self, statuses):
        limited = [status for status in statuses if "currentLimit" in status]
        if not self.headers or not limited:
            return []
        over = [status for status in limited if status["code"] == "OVER_LIMIT"]
        shown = over[-1] if over else min(limited, key=lambda status: status.get("limitRemaining", 0))
        numbers = {"Limit": shown["currentLimit"].get("requestsPerUnit", 0),
                   "Remaining": shown.get("limitRemaining", 0), "Reset": shown["durationUntilReset"][:-1]}
        return [{"key": "RateLimit-" + name, "value": str(number)} for name, number in numbers.items()]

    def count_hits(self, domain, hit):
        if hit.is_negative and not hit.counter:
            return

        def hits_above(mark):
            return min(hit.cost, max(0, hit.count - mark))

        levels = [(node["key"], value_of(node)) for node in hit.path] or hit.names
        keys = [re.sub(r"[.:|]", "_", f"{key}_{value}" if value else key) for key, value in levels]
        over = hits_above(hit.most)
        counted = {"total_negative_hits": hit.cost} if hit.is_negative else {
            "total_hits": hit.cost, "within_limit": 0 if hit.exceeds else hit.cost, "over_limit": over,
            "near_limit": hits_above(hit.most * 80 // 100) - over, "shadow_mode": over if hit.has("shadow_mode") else 0}
        for name, hits in counted.items():
            self.metrics[name, domain, *[*keys, ""][:2]] += hits
