-- Records each team's rank and total for the payout of a period, a page at a time.
--
-- The place that it has reached is the field with no name in `team_sums`. Any change of a member resets that, so all
-- the pages are of one instant: the one at which the last is recorded.
--
-- reply  nil if the definition is outdated; else how many teams are recorded, or -1 when all are
local args = require("args")
local keys = require("keys")
local kind = require("kind")
local linker = require("linker")
local teams = require("teams")

linker.write()
if redis.call("HEXISTS", keys.team_results, "") == 1 then return -1 end

local ranking = keys.ranking(1)
local first = tonumber(redis.call("HGET", ranking.team_sums, "")) or 0
if first == 0 then redis.call("UNLINK", keys.team_results) end
local members, results = redis.call("ZREVRANGE", ranking.team_ranks, first, first + args.limit - 1), {}
local rank, last_total = 0, nil
for nth, member in ipairs(members) do
  local total = member:sub(1, 8)
  if not kind.shares_ranks then
    rank = first + nth
  elseif total ~= last_total then
    local above = kind.dense and ranking.team_levels or ranking.team_ranks
    rank, last_total =
      redis.call("ZLEXCOUNT", above, "(" .. total .. string.rep("\255", teams.LONGEST_REST + 1), "+") + 1, total
  end
  local high, low = struct.unpack(">I4I4", total)
  results[2 * nth - 1], results[2 * nth] =
    member:sub(kind.times_teams and 17 or 9), string.format("%d %d %d", rank, high - 2147483648, low)
end

local is_last = #members < args.limit
if is_last then
  results[#results + 1] = ""
  results[#results + 1] = "0 0 0"
else
  redis.call("HSET", ranking.team_sums, "", string.format("%d", first + #members))
end
redis.call("HSET", keys.team_results, unpack(results))
return is_last and -1 or first + #members
