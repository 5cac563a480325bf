// node redis_clients.js ioredis|node-redis PORT: prints the replies as JSON. Every setting but the address is the default.
import Redis from "ioredis";
import { createClient } from "redis";

const [name, port] = process.argv.slice(2);
const admit = ["ADMIT", "shop", "acme", "hat"];
const client =
  name === "ioredis"
    ? new Redis(Number(port), "127.0.0.1")
    : await createClient({ url: `redis://127.0.0.1:${port}` }).connect();
const send = (words) => (name === "ioredis" ? client.call(...words) : client.sendCommand(words));
const transact = async (words) =>
  name === "ioredis"
    ? (await client.multi().call(...words).call(...words).exec()).map(([error, reply]) => error ?? reply)
    : client.multi().addCommand(words).addCommand(words).exec();

const replies = await Promise.all([send(admit), send(admit), send(admit)]);
replies.push(await send(["REFUND", "shop", "acme", "hat"]));
replies.push(await send(["CL.THROTTLE", "k", "15", "30", "60"]));
replies.push(await send(["ADMIT", "absent", "acme", ""]).catch((error) => error.message));
replies.push(await transact(["ADMIT", "shop", "acme", "", "2"]));
console.log(JSON.stringify(replies));
await client.quit();
