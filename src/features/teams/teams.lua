-- The teams' ranking of a period, which is wide and descending with one integer field.
--
-- A total has 63 bits and Lua's numbers here are doubles, so it is handled as two halves, `high` and `low`. A team's
-- field of `team_sums` holds the sum of all its members, hidden ones too, which bounds every total.
local args = require("args")
local expiry = require("expiry")
local index = require("index")
local kind = require("kind")
local status = require("status")
local team_times = require("team_times")

local teams = {}

teams.WORD = 4294967296
teams.SIGN = 2147483648
-- A member has at most so many bytes after its total: a time, and a scope.
teams.LONGEST_REST = 264

---The first field of a member's key. It is 0 for no key.
---@return number high, number low
function teams.points(key)
  if not key then return 0, 0 end
  local value
  if kind.packed then
    value = key + 0
    if not kind.lone_number then value = (value - value % args.first_unit) / args.first_unit end
  else
    local high, low = struct.unpack(">I4I4", key)
    if not kind.first_is_number or high < teams.SIGN then return high - teams.SIGN, low end
    value = struct.unpack(">d", struct.pack(">I4I4", high - teams.SIGN, low))
  end
  local high = math.floor(value / teams.WORD)
  return high, value - high * 4294967296.0
end

---Adds to a number that is stored as a key is.
---@param stored string|false false for 0
---@return string? sum nil if it does not fit
function teams.add(stored, high, low)
  high = high + teams.SIGN
  if stored then
    local stored_high, stored_low = struct.unpack(">I4I4", stored)
    high, low = high - teams.SIGN + stored_high, low + stored_low
  end
  local rest = low % teams.WORD
  high = high + (low - rest) / teams.WORD
  if high < teams.WORD then return struct.pack(">I4I4", high, rest) end
end

---@return string? sum of all the team's members, once one has gone from `old` to `new`
function teams.sum_after(ranking, old, new)
  local old_high, old_low = teams.points(old)
  local high, low = teams.points(new)
  return teams.add(redis.call("HGET", ranking.team_sums, ranking.scope), high - old_high, low - old_low)
end

---@return string? result if the member cannot have this key
function teams.refusal(ranking, old, new)
  local high, low = teams.points(new)
  if high < 0 or high >= teams.SIGN or low % 1 ~= 0 then return status.NOT_POINTS end
  if not teams.sum_after(ranking, old, new) then return status.TEAM_OVERFLOW end
end

---Whether the team can take these keys, each in place of the old one beside it.
---@return boolean
function teams.has_room(ranking, olds, news)
  local sum = redis.call("HGET", ranking.team_sums, ranking.scope)
  for at, new in ipairs(news) do
    local old_high, old_low = teams.points(olds[at])
    local high, low = teams.points(new)
    sum = teams.add(sum, math.max(high - old_high, 0), math.max(low - old_low, 0))
    if not sum then return false end
  end
  return true
end

---Follows a change of any member, ranked or not. The field with no name tells `fix_teams.lua` to start again.
function teams.count(ranking, old, new)
  local has_members = new or redis.call("EXISTS", ranking.ranks, ranking.hidden) > 0
  if kind.qualifies and not has_members then has_members = redis.call("EXISTS", ranking.unqualified) == 1 end
  if has_members then
    redis.call("HSET", ranking.team_sums, ranking.scope, teams.sum_after(ranking, old, new), "", "0")
  else
    teams.forget_sum(ranking)
  end
end

function teams.forget_sum(ranking) redis.call("HDEL", ranking.team_sums, ranking.scope, "") end

---Moves the team from one key to another. Either may be false.
function teams.place(ranking, old, new)
  if new then
    redis.call("ZADD", ranking.team_ranks, "0", new .. ranking.scope)
    redis.call("HSET", ranking.team_positions, ranking.scope, new)
    if kind.dense then redis.call("ZADD", ranking.team_levels, "0", new:sub(1, 8)) end
  else
    redis.call("HDEL", ranking.team_positions, ranking.scope)
  end
  if not old then return end
  redis.call("ZREM", ranking.team_ranks, old .. ranking.scope)
  if kind.dense then
    local total = old:sub(1, 8)
    if
      redis.call(
        "ZLEXCOUNT",
        ranking.team_ranks,
        "[" .. total,
        "(" .. total .. string.rep("\255", teams.LONGEST_REST + 1)
      ) == 0
    then
      redis.call("ZREM", ranking.team_levels, total)
    end
  end
end

---@return number high, number low whichever is more: the key's points, or these
function teams.at_least(key, least_high, least_low)
  local high, low = teams.points(key)
  if high > least_high or high == least_high and low >= least_low then return high, low end
  return least_high, least_low
end

---The points that a member must beat to count: those of the last of the others who would count without them.
---@return number high, number low
function teams.threshold(ranking, new)
  local last, beyond
  if kind.packed then
    local range = redis.call("ZREVRANGE", ranking.ranks, args.team_top - 1, args.team_top, "WITHSCORES")
    last, beyond = range[2], range[4]
  else
    local range = redis.call("ZREVRANGE", ranking.ranks, args.team_top - 1, args.team_top)
    last, beyond = range[1], range[2]
  end
  local high, low = teams.points(last)
  local new_high, new_low = teams.points(new)
  local is_counted = new and (new_high > high or new_high == high and new_low >= low)
  if is_counted then return teams.points(beyond) end
  return high, low
end

---@return -1|0|1 comparison of the key's points with these
function teams.compare(key, other_high, other_low)
  local high, low = teams.points(key)
  local difference = high == other_high and low - other_low or high - other_high
  return difference > 0 and 1 or difference < 0 and -1 or 0
end

---Call when one ranked member has changed.
function teams.follow(ranking, id, old, new)
  teams.count(ranking, old, new)
  local least_high, least_low = 0, 0
  if kind.teams_top then
    least_high, least_low = teams.threshold(ranking, new)
  end
  local old_high, old_low = teams.at_least(old, least_high, least_low)
  local high, low = teams.at_least(new, least_high, least_low)
  local before = redis.call("HGET", ranking.team_positions, ranking.scope)
  local after = (new or redis.call("EXISTS", ranking.ranks) == 1) and teams.add(before, high - old_high, low - old_low)
  if kind.times_teams then
    local stamp
    if kind.teams_top then
      local was, is = teams.compare(old, least_high, least_low), teams.compare(new, least_high, least_low)
      stamp = team_times.of_top(ranking, before, new, was, is)
    else
      stamp = team_times.of_all(ranking, id, new)
    end
    after = after and after .. stamp
  end
  if after ~= before then teams.place(ranking, before, after) end
end

---A write to the old team that is still on its way must follow, even if the player has no points yet.
function teams.leave_address(ranking, source, id, had_entry)
  -- The player had left before, so this move is a stale one.
  if not had_entry and redis.call("HEXISTS", source.moved_to, id) == 1 then return end
  redis.call("HDEL", ranking.moved_to, id)
  index.remove_if_empty(ranking, ranking.name)
  redis.call("HSET", source.moved_to, id, ranking.scope)
  index.add(source.name)
  if kind.expires then expiry.renew(source, redis.call("PTTL", source.ranks)) end
end

---Call when all the members have gone at once.
function teams.disband(ranking)
  teams.place(ranking, redis.call("HGET", ranking.team_positions, ranking.scope), false)
  teams.forget_sum(ranking)
end

return teams
