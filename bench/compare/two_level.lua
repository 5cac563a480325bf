-- Sluice's decision as a Redis script: stepped refill at two levels, and both are charged or neither.
-- It makes as few calls as it can, and sets no expiry. KEYS are the resource's and the subscription's.
local capacities = {$resource_capacity, $subscription_capacity}
local refill, period_ms = 1, 3600000
local time = redis.call('TIME')
local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)

local function credited(saved, capacity)
  if not saved then return capacity, now_ms end
  local tokens, since_ms = struct.unpack('dd', saved)
  local periods = math.floor((now_ms - since_ms) / period_ms)
  return math.min(capacity, tokens + periods * refill), since_ms + periods * period_ms
end

local saved = redis.call('MGET', KEYS[1], KEYS[2])
local resource, resource_ms = credited(saved[1], capacities[1])
local subscription, subscription_ms = credited(saved[2], capacities[2])
if resource < 1 or subscription < 1 then
  local since_ms = math.max(resource < 1 and resource_ms or 0, subscription < 1 and subscription_ms or 0)
  return {'throttled', since_ms + period_ms - now_ms, resource, subscription}
end
redis.call('MSET', KEYS[1], struct.pack('dd', resource - 1, resource_ms),
                   KEYS[2], struct.pack('dd', subscription - 1, subscription_ms))
return {'admitted', 0, resource - 1, subscription - 1}
