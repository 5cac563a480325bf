"""Updates the VM `a` until a 429 has been met and outlived, and prints the status of every PATCH on the wire."""

import json


def main(client):
    statuses = []

    def observe(exchange):
        if exchange.http_request.method == "PATCH":
            statuses.append(exchange.http_response.status_code)

    for count in range(200):
        vm = client.virtual_machines.begin_update(
            "group", "a", {"tags": {"count": str(count)}}, raw_response_hook=observe, polling=False).result()
        assert vm.tags == {"count": str(count)}
        if 429 in statuses:
            break
    print(json.dumps(statuses))
