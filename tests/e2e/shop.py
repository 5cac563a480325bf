"""The rules that the tests of the HTTP port, the Redis port and the proxies share. Nothing refills during a test."""

SHOP = """
headers = "both"

[policy.shop]
period = "24h"
resource = { refill = 1, capacity = 2 }
subscription = { refill = 1, capacity = 10 }

[[route]]
path = "/tenants/{tenant}/{item}/**"
policy = "shop"
subscription = "{tenant}"
resource = "{item}"

[[route]]
methods = ["POST"]
path = "/orders"
policy = "shop"
subscription = "{header:X-Tenant}"
"""
REMAINING = "x-ms-ratelimit-remaining-resource"


def remaining(subscription, resource=None):
    """The value of the header REMAINING."""
    first = f"Microsoft.Compute/shopSubscriptionMaximum;{subscription}"
    return first if resource is None else f"{first},Microsoft.Compute/shopResource;{resource}"
