// Updates the VM `a` until a 429 has been met and outlived, and prints the status of every PATCH on the wire.
import assert from "node:assert/strict";

export default async function main(client) {
  const statuses = [];
  const observer = {
    name: "observer",
    async sendRequest(request, next) {
      const response = await next(request);
      if (request.method === "PATCH") statuses.push(response.status);
      return response;
    },
  };
  client.pipeline.addPolicy(observer, { afterPhase: "Retry" });
  for (let count = 0; count < 200 && !statuses.includes(429); ++count) {
    const vm = await client.virtualMachines.beginUpdateAndWait("group", "a", { tags: { count: `${count}` } });
    assert.deepEqual(vm.tags, { count: `${count}` });
  }
  console.log(JSON.stringify(statuses));
}
