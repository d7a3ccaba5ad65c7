-- Reads a player's group, and how their last period went. It fixes nothing.
--
-- args   id, the period as it is stored, and its number
-- reply  the tier; the scope or nil; the group as a window with every result, or nil; and nil or the last period, with
--        its tier and result
local args = require("args")
local keys = require("keys")
local league = require("league")
local listing = require("listing")

local function as_result(rank, zone) return string.format('[%d,"%s"]', rank, zone) end

---The record of the last earlier period, with the result that it has or would get now.
local function find_last()
  local last = league.parse(redis.call("HGET", keys.league_players, args.id))
  while last and last.number >= args.number do
    local seat = redis.call("HGET", args.stem .. "seats:" .. last.period, args.id)
    last = league.parse(seat and seat:match("^[^|]*"))
  end
  if not last or last.rank then return last end
  last.rank, last.zone = 0, "stay"
  local ids, ranks, zones =
    league.standings(keys.ranking_named(last.period .. ":" .. league.scope(last.tier, last.group)), last.tier)
  for place, id in ipairs(ids) do
    if id == args.id then
      last.rank, last.zone = ranks[place], zones[place]
    end
  end
  return last
end

local last, seat = find_last(), redis.call("HGET", keys.seats, args.id)
local earlier = last and { last.period, last.tier, as_result(last.rank, last.zone) } or false
if not seat then
  -- A backup may have the record of a seat, and not the seat.
  local latest = not last and league.parse(redis.call("HGET", keys.league_players, args.id))
  if latest and latest.number == args.number then last = latest end
  return { (league.next_tier(args.id, last, args.number)), false, false, earlier }
end

local scope, tier = seat:match("|(.*)"), nil
for index, name in ipairs(league.rules().names) do
  if name == scope:match("(.*):") then tier = index end
end
local ranking = keys.ranking_named(args.period .. ":" .. scope)
local window = listing.read(ranking, 0, redis.call("ZCARD", ranking.ranks), true)
if not window[6] then
  local _, ranks, zones = league.standings(ranking, tier)
  window[6] = {}
  for place, rank in ipairs(ranks) do
    window[6][place] = as_result(rank, zones[place])
  end
end
return { tier, scope, window, earlier }
