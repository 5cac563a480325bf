"""Resource groups and providers, through Azure's Python SDK for Resource Manager. Prints the groups that are left."""

import json


def main(client):
    groups = client.resource_groups
    for name in "a", "b", "c(é)":
        assert groups.create_or_update(name, {"location": "West US"}).location == "westus"
    assert groups.update("b", {"tags": {"a": "b"}}).tags == {"a": "b"}
    assert len(list(groups.list())) == 3 and groups.check_existence("A")
    groups.begin_delete("a").result()
    assert not groups.check_existence("a")
    assert client.providers.register("Microsoft.Compute").registration_state == "Registered"
    assert "Microsoft.Compute" in [provider.namespace for provider in client.providers.list()]
    print(json.dumps([group.name for group in groups.list()]))
