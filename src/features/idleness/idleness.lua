-- On a board with `idle_s`, `ranking.written` has the millisecond of each entry's last write. The partition's `idle`
-- lists those rankings, each with a time that none of its entries is older than.
local clock = require("clock")
local keys = require("keys")

local idleness = {}

-- A hidden entry has this and how long it had been idle, so it never falls due. `stored_times.rs` has the same number.
idleness.PAUSED = 4503599627370496

---@return string
function idleness.now() return string.format("%d", clock.upkeep_ms()) end

function idleness.set(ranking, id, time_ms)
  if redis.call("ZADD", ranking.written, time_ms, id) == 1 then
    redis.call("ZADD", keys.idle, "LT", time_ms, ranking.name)
  end
end

function idleness.touch(ranking, id) idleness.set(ranking, id, idleness.now()) end

---Stops the entry's time while it is hidden.
function idleness.pause(ranking, id)
  local time_ms = tonumber(redis.call("ZSCORE", ranking.written, id))
  if time_ms and time_ms < idleness.PAUSED then
    local idle_ms = math.max(0, clock.upkeep_ms() - time_ms)
    redis.call("ZADD", ranking.written, string.format("%d", idleness.PAUSED + idle_ms), id)
  end
end

---Lets the time go on from where it was stopped. If there is none, it starts now.
---@param was_hidden boolean if so, a time that was never stopped starts now too, since nothing says when the ban began
function idleness.resume(ranking, id, was_hidden)
  local stored = tonumber(redis.call("ZSCORE", ranking.written, id))
  if stored and stored < idleness.PAUSED and not was_hidden then return end
  local time_ms = string.format("%d", clock.upkeep_ms() - math.max(0, (stored or 0) - idleness.PAUSED))
  redis.call("ZADD", ranking.written, time_ms, id)
  redis.call("ZADD", keys.idle, "LT", time_ms, ranking.name)
end

return idleness
