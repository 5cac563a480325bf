// node azure_sdk.js ENDPOINT COUNT: updates one VM that many times, and prints each HTTP answer as JSON.
import { ComputeManagementClient } from "@azure/arm-compute";

const [endpoint, count] = process.argv.slice(2);
const credential = { getToken: async () => ({ token: "dummy", expiresOnTimestamp: Date.now() + 3_600_000 }) };
const answers = [];
const observer = {
  name: "observer",
  async sendRequest(request, next) {
    const response = await next(request);
    answers.push({ status: response.status, headers: response.headers.toJSON(), body: response.bodyAsText });
    return response;
  },
};
const client = new ComputeManagementClient(credential, "my-subscription", {
  endpoint,
  additionalPolicies: [{ policy: observer, position: "perRetry" }],
});

const names = [];
while (names.length < Number(count)) {
  names.push((await client.virtualMachines.beginUpdateAndWait("my-group", "my-vm", { tags: { a: "b" } })).name);
}
console.log(JSON.stringify({ names, answers }));
