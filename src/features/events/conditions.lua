-- What a row may ask before it counts. `wanted` may have:
--
-- version       eight bytes of a signed integer, which must be above the player's last
-- expect        "" for no entry, or else what `combine.matches` takes
-- max_attempts  how many writes the player has on the ranking
-- renewed_at    if attempts come back, when they last did. The count is then stored with that time after a space
local combine = require("combine")
local kind = require("kind")
local status = require("status")

local conditions = {}

---@param last string|false
---@return boolean
function conditions.is_newer(version, last)
  if not last then return true end
  local high, low = struct.unpack(">i4I4", version)
  local last_high, last_low = struct.unpack(">i4I4", last)
  return high > last_high or high == last_high and low > last_low
end

---@return boolean
function conditions.is_stale(ranking, id, wanted)
  if not wanted.version then return false end
  local last = redis.call("HGET", ranking.versions, id)
  if kind.copies_versions and last == wanted.version then return false end
  return not conditions.is_newer(wanted.version, last)
end

---@return boolean
function conditions.repeats_version(ranking, id, wanted)
  if kind.has_versions then
    return redis.call("HGET", ranking.versions, id) == wanted.version
  else
    return false
  end
end

---@return number used, number since
function conditions.read_attempts(ranking, id)
  local used, since = (redis.call("HGET", ranking.attempts, id) or "0"):match("(%d+) ?(%d*)")
  return used + 0, tonumber(since) or 0
end

---A write that is late, or whose clock is behind, uses one of the newest attempts.
---@return string digits
function conditions.attempts_used(ranking, id, wanted)
  if kind.renews_attempts then
    local used, since = conditions.read_attempts(ranking, id)
    if since < wanted.renewed_at then return "0" end
    wanted.renewed_at = since
    return string.format("%d", used)
  else
    return redis.call("HGET", ranking.attempts, id) or "0"
  end
end

---@param used string from `attempts_used`
---@return number used now
function conditions.use_attempt(ranking, id, used, wanted)
  if kind.renews_attempts then
    redis.call("HSET", ranking.attempts, id, string.format("%d %d", used + 1, wanted.renewed_at))
    return used + 1
  else
    return redis.call("HINCRBY", ranking.attempts, id, "1")
  end
end

---Adds those that a player has used in another scope.
function conditions.move_attempts(ranking, source, id)
  local used, since = conditions.read_attempts(source, id)
  if used == 0 then return end
  local own, own_since = conditions.read_attempts(ranking, id)
  local latest = math.max(since, own_since)
  used = (since == latest and used or 0) + (own_since == latest and own or 0)
  redis.call("HSET", ranking.attempts, id, string.format(latest > 0 and "%d %d" or "%d", used, latest))
  redis.call("HDEL", source.attempts, id)
end

---@param old string|false the player's key
---@param used string? from `attempts_used`
---@return string? status if the row does not count
function conditions.refusal(ranking, id, old, wanted, used)
  if kind.has_versions and conditions.is_stale(ranking, id, wanted) then return status.STALE end
  if kind.expects and wanted.expect then
    local is_as_expected = wanted.expect == "" and not old
      or wanted.expect ~= "" and old and combine.matches(old, wanted.expect)
    if not is_as_expected then return status.STALE end
  end
  if kind.uses_attempts and wanted.max_attempts and used + 0 >= wanted.max_attempts then return status.NO_ATTEMPTS end
end

function conditions.record_version(ranking, id, wanted)
  if kind.has_versions and wanted.version then redis.call("HSET", ranking.versions, id, wanted.version) end
end

return conditions
