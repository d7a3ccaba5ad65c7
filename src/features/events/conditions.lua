-- What a row may ask before it counts. `wanted` may have:
--
-- version       eight bytes of a signed integer, which must be above the player's last
-- expect        "" for no entry, or else what `combine.matches` takes
-- max_attempts  how many writes the player has on the ranking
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

---@return string digits
function conditions.attempts_used(ranking, id) return redis.call("HGET", ranking.attempts, id) or "0" end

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
