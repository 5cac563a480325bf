"""Random rules and requests. They draw on so few names that requests often match, and often share a counter."""

from rls_model import value_of

LONG_UNITS = ["day", "week", "month", "year"]
# ("a", "b_c") and ("a_b", "c") are different names, though they join alike.
KEYS = ["a", "a_b", "A", "k.e:y|"]
VALUES = ["c", "b_c", "C", "abcab", "ab", "/x/y.z", "é\"\\\n", 404, True]
PATTERNS = ["*", "a*", "*c", "a*b", "ab*ab", "*b*c*", "a**b", "/*/*.z", "*.*"]
NAMES = ["red", "green", "blue"]
LIMITS = [0, 1, 2, 3, 5, 5, 10, 10, 30, 100, 2**31, 2**32 - 1]


def random_limit(random, units):
    limit = {"unlimited": True}
    if random.random() > 0.1:
        limit = {"unit": random.choice([str.lower, str.upper, str.title])(random.choice(units))}
        if random.random() > 0.03:
            limit["requests_per_unit"] = random.choice(LIMITS)
    if random.random() < 0.4:
        limit["name"] = random.choice(NAMES)
    if random.random() < 0.15:
        limit["replaces"] = [{"name": name} for name in random.sample(NAMES, 2) if name != limit.get("name")]
    return limit


def random_nodes(random, units, depth):
    nodes = {}
    for _ in range(random.randint(1, 3 * depth)):
        node = {"key": random.choice(KEYS)}
        if random.random() < 0.7:
            node["value"] = random.choice([*VALUES, *PATTERNS, ""])
        if "*" in value_of(node) and random.random() < 0.5:
            node["share_threshold"] = True
        if random.random() < 0.85:
            node["rate_limit"] = random_limit(random, units)
            for setting, value, chance in [("shadow_mode", True, 0.15), ("quota_mode", True, 0.3),
                                           ("metadata", {"refusals": "charged"}, 0.15)]:
                if random.random() < chance:
                    node[setting] = value
        if depth > 1 and random.random() < 0.5:
            node["descriptors"] = random_nodes(random, units, depth - 1)
        nodes[node["key"], value_of(node)] = node
    return list(nodes.values())


def random_file(random, domain, units=LONG_UNITS, depth=3):
    return {"domain": domain, "descriptors": random_nodes(random, units, depth)}


def as_folder(files):
    return {f"{number}.yaml": file for number, file in enumerate(files)}


def change_limits(random, parent, units=LONG_UNITS):
    """Gives some of the rules another number, and some another unit."""
    for node in parent.get("descriptors", []):
        limit = node.get("rate_limit", {})
        if "unit" in limit and random.random() < 0.5:
            limit["requests_per_unit"] = random.choice(LIMITS)
        if "unit" in limit and random.random() < 0.2:
            limit["unit"] = random.choice(units)
        change_limits(random, node, units)


def random_entries(random, parent):
    """Mostly a path of the file, which may stop short, go on too far or stray."""
    entries = []
    while not entries or random.random() < (0.7 if "descriptors" in parent else 0.05):
        parent = random.choice(parent.get("descriptors", [{"key": "a"}]))
        key, value = parent["key"], value_of(parent)
        if not value or random.random() < 0.1:
            value = value_of({"value": random.choice([*VALUES, *PATTERNS, ""])})
        elif random.random() < 0.9:
            value = "".join(random.choice(["", "b", "ab"]) if letter == "*" else letter for letter in value)
        entries.append({"key": random.choice(KEYS) if random.random() < 0.05 else key, "value": value})
    return entries


def random_descriptor(random, file, units, huge_costs):
    descriptor = {"entries": random_entries(random, file)}
    if random.random() < 0.3:
        descriptor["hitsAddend"] = str(random.choice(huge_costs if random.random() < 0.1 else [0, 0, 1, 2, 4]))
    if random.random() < 0.12:
        descriptor["isNegativeHits"] = True
    if random.random() < 0.08:
        descriptor["limit"] = {"requestsPerUnit": random.choice(LIMITS), "unit": random.choice(units).upper()}
    return descriptor


def random_request(random, files, units=LONG_UNITS, huge_costs=(1000, 2**31, 2**32 - 1)):
    file = random.choice(files)
    descriptors = [random_descriptor(random, file, units, huge_costs) for _ in range(random.choice([1, 1, 2, 3, 6]))]
    while random.random() < 0.2:
        twin = random_descriptor(random, file, units, huge_costs)
        descriptors.append({**twin, "entries": random.choice(descriptors)["entries"]})
    request = {"domain": file["domain"] if random.random() < 0.98 else "absent", "descriptors": descriptors}
    if random.random() < 0.2:
        request["hitsAddend"] = random.choice([0, 1, 2, 3, 7])
    return request
