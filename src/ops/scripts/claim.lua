-- Takes, advances or finishes one ranking's payout. KEYS: the state, the periods, the period's settlement.
-- ARGV: epoch, period, scope, holder, action, lease, the period's time to live or 0, progress.
local STATE, PERIODS, SETTLEMENT = KEYS[1], KEYS[2], KEYS[3]
local epoch, period, scope, holder, action, lease_ms, ttl_ms, progress = unpack(ARGV)
if redis.call("HGET", STATE, "open") ~= epoch then return { "outdated" } end

local record = redis.call("HGET", SETTLEMENT, scope)
if record == "done" or redis.call("ZSCORE", PERIODS, period) == "2" then return { "done" } end
local time = redis.call("TIME")
local now_ms = time[1] * 1000 + time[2] / 1000
local held_by, held_until, stored_progress = "", 0, ""
if record then
  held_by, held_until, stored_progress = struct.unpack(">Bc0dHc0", record)
end

if action == "take" then
  if held_by ~= holder and held_until > now_ms then return { "held" } end
  progress = stored_progress
elseif held_by ~= holder then
  return { "held" }
end
record = struct.pack(">Bc0dHc0", #holder, holder, now_ms + lease_ms, #progress, progress)
redis.call("HSET", SETTLEMENT, scope, action == "finish" and "done" or record)
if ttl_ms ~= "0" then redis.call("PEXPIRE", SETTLEMENT, ttl_ms) end
return { "yours", progress }
