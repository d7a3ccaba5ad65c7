-- A team's time for the tiebreak: the latest stamp among the members whose points count. It follows from the members
-- alone, so a snapshot or a copy comes to the same. Each function gives it as the eight bytes that end a key.
local args = require("args")
local kind = require("kind")
local layout = require("layout")

local team_times = {}

---@return number stamp as it is stored
function team_times.stamp_of(key) return (struct.unpack(">d", key:sub(-8))) end

---@return boolean
function team_times.is_no_earlier(stamp, other) return stamp == other or (stamp < other) == kind.stamps_inverted end

---Call when a ranked member has got the key `new`, or has left.
---@return string
function team_times.of_all(ranking, id, new)
  if new and not layout.starts_with_zero(new) then
    redis.call("ZADD", ranking.member_times, string.format("%d", team_times.stamp_of(new)), id)
  else
    redis.call("ZREM", ranking.member_times, id)
  end
  local latest =
    redis.call(kind.stamps_inverted and "ZRANGE" or "ZREVRANGE", ranking.member_times, "0", "0", "WITHSCORES")
  return struct.pack(">d", tonumber(latest[2]) or 0)
end

---The same for a team with `top`, whose counted members are read only if the change does not tell.
---@param before string|false the team's key
---@param was -1|0|1 how the member's points compared with those that they must beat to count; `is` is the same for now
---@return string
function team_times.of_top(ranking, before, new, was, is)
  if before and was < 0 and is < 0 then return before:sub(-8) end
  if before and is > 0 and team_times.is_no_earlier(team_times.stamp_of(new), team_times.stamp_of(before)) then
    return new:sub(-8)
  end
  local latest
  for _, member in ipairs(layout.range(ranking, 0, args.team_top - 1)) do
    local stamp = team_times.stamp_of(member:sub(1, args.key_bytes))
    if not layout.starts_with_zero(member) and (not latest or team_times.is_no_earlier(stamp, latest)) then
      latest = stamp
    end
  end
  return struct.pack(">d", latest or 0)
end

return team_times
