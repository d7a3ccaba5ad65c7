-- A league's groups, and their results.
--
-- A player's **record** is "NUMBER PERIOD TIER GROUP": the period's number and id, and the tier and the group that they
-- were seated in, both from 1. When the group is fixed, it gains " RANK ZONE", with the rank 0 for a
-- banned player.
--
-- league_players  by id, the record of the latest seat. It outlives the period
-- league_tiers    by id, a tier from `set_tier`
-- league_unfixed  by period, its end, while it has a group that is not fixed
-- seats:PERIOD    by id, the record before this seat, "|", and the group's scope
-- groups:PERIOD   by its number, a group's record; "fixed:SCOPE"; "open:TIER:BRACKET", the newest group and its seats
--                 taken; "count"; and "fixed_through" with "fixer", once all are being fixed
local args = require("args")
local entries = require("entries")
local keys = require("keys")
local kind = require("kind")
local layout = require("layout")
local standing = require("standing")

local league = {}

league.unpacked_rules = nil
-- By rank, its digits. One script fixes many groups, and formatting a number is slow.
league.rank_texts = {}

---Most writes have no need of them.
---@return table rules `size`, `idle_drop` and `shards`; and by tier `names`, `promote` and `demote`
function league.rules()
  league.unpacked_rules = league.unpacked_rules or cmsgpack.unpack(args.rules)
  return league.unpacked_rules
end

---@param text string|false|nil
---@return { number: integer, period: string, tier: integer, group: string, rank: integer?, zone: string }?
function league.parse(text)
  if not text or text == "" then return nil end
  local number, period, tier, group, rank, zone = text:match("^(%S+) (%S+) (%d+) (%d+) ?(%d*) ?(%a*)")
  return { number = number + 0, period = period, tier = tier + 0, group = group, rank = tonumber(rank), zone = zone }
end

---@return string
function league.scope(tier, group) return league.rules().names[tier] .. ":" .. group end

---The keys of a group, or with "" of the period. Attempts and versions go by the period, since they come before a seat.
---@return table ranking
function league.keys_of(scope)
  local ranking = keys.ranking_named(args.period .. ":" .. scope)
  if kind.attempts then ranking.attempts = args.stem .. "attempts:" .. args.period .. ":" end
  if kind.versions then ranking.versions = args.stem .. "versions:" .. args.period .. ":" end
  return ranking
end

---The players of a group as it stands, best first.
---@return string[] ids, integer[] ranks, string[] zones
function league.standings(ranking, tier)
  local rules, ids, fields = league.rules(), {}, {}
  if kind.shares_ranks then
    local range = layout.range(ranking, 0, -1)
    for place = 1, redis.call("ZCARD", ranking.ranks) do
      ids[place], fields[place] = layout.listed(range, place)
      if kind.stamped then fields[place] = fields[place]:sub(1, -9) end
    end
  else
    ids = layout.ids(ranking, 0, -1)
  end
  local count = #ids
  local counted = math.min(count, rules.size)
  local up = tier < #rules.names and math.ceil(rules.promote[tier] * counted / rules.size) or 0
  local down = tier > 1 and math.floor(rules.demote[tier] * counted / rules.size) or 0
  local leaders = kind.descending and up > 0 and layout.range(ranking, 0, up - 1)
  local ranks, zones, rank, zone, has_met_zero = {}, {}, 0, nil, false
  for place = 1, count do
    -- Those who share a rank share the better fate.
    if not kind.shares_ranks or fields[place] ~= fields[place - 1] then
      rank = kind.dense and rank + 1 or place
      zone = place <= up and "promote" or place > count - down and "demote" or "stay"
      if leaders and place <= up then
        local _, key = layout.listed(leaders, place)
        if layout.starts_with_zero(key) then has_met_zero = true end
        if has_met_zero then zone = "stay" end
      end
    end
    ranks[place], zones[place] = rank, zone
  end
  return ids, ranks, zones
end

---Fixes a group's result and closes it, unless that is done.
---@return integer cost in entries
function league.fix(period, group)
  local groups = args.stem .. "groups:" .. period
  local record = redis.call("HGET", groups, group)
  if not record then return 1 end
  local tier = league.parse(record).tier
  local scope = league.scope(tier, group)
  if redis.call("HEXISTS", groups, "fixed:" .. scope) == 1 then return 1 end
  local mark = string.format("%d", redis.call("HINCRBY", keys.state, "league_changes", "1") + 1)
  redis.call("HSET", groups, "fixed:" .. scope, mark)

  local ranking = keys.ranking_named(period .. ":" .. scope)
  -- They can never be ranked now.
  if kind.qualifies then
    for _, id in ipairs(redis.call("HKEYS", ranking.unqualified)) do
      entries.remove(ranking, id)
    end
  end
  local ids, ranks, zones = league.standings(ranking, tier)
  local results, endings = {}, {}
  for place, id in ipairs(ids) do
    local rank = league.rank_texts[ranks[place]] or string.format("%d", ranks[place])
    league.rank_texts[ranks[place]] = rank
    results[2 * place - 1], results[2 * place] = id, "[" .. rank .. ',"' .. zones[place] .. '"]'
    endings[place] = " " .. rank .. " " .. zones[place]
  end
  if #ids > 0 then redis.call("HSET", ranking.result, unpack(results)) end
  for _, id in ipairs(redis.call("HKEYS", ranking.hidden)) do
    ids[#ids + 1] = id
  end
  local records = {}
  for place, latest in ipairs(#ids > 0 and redis.call("HMGET", keys.league_players, unpack(ids)) or {}) do
    -- After a restore, a player may have moved on from a group that is not fixed.
    if latest == record then
      records[#records + 1] = ids[place]
      records[#records + 1] = record .. (endings[place] or " 0 stay")
    end
  end
  if #records > 0 then redis.call("HSET", keys.league_players, unpack(records)) end
  return #ids + 4
end

---Call when a hidden entry has returned. One that was hidden at the fixing gets a result that shifts nobody's.
function league.readmit(ranking, id, key)
  local is_fixed =
    redis.call("HEXISTS", args.stem .. "groups:" .. ranking.name:match("^[^:]*"), "fixed:" .. ranking.scope)
  if is_fixed == 0 or redis.call("HEXISTS", ranking.result, id) == 1 then return end
  local index = standing.index(ranking, id, key)
  local above = standing.ranks_above(ranking, key, index)
  local worse, better =
    layout.ids(ranking, index + 1, index + 1)[1], index > 0 and layout.ids(ranking, index - 1, index - 1)[1]
  above = math.min(above, worse and standing.fixed_ranks_above(ranking, worse) or above)
  above = math.max(above, better and standing.fixed_ranks_above(ranking, better) or above)
  redis.call("HSET", ranking.result, id, string.format('[%d,"stay"]', above + 1))
end

---Call in the step that erases the player's entry, since nothing leads to an entry that has no seat.
function league.unseat(ranking, id)
  local seats = args.stem .. "seats:" .. ranking.name:match("^[^:]*")
  if (redis.call("HGET", seats, id) or ""):match("|(.*)") == ranking.scope then redis.call("HDEL", seats, id) end
  local last = league.parse(redis.call("HGET", keys.league_players, id))
  if last and redis.call("HEXISTS", args.stem .. "seats:" .. last.period, id) == 0 then
    redis.call("HDEL", keys.league_players, id)
  end
  redis.call("HDEL", keys.league_tiers, id)
end

---The tier of a player's next seat, in the period with this number.
---@param last table? their latest record, with its result
---@return integer tier, boolean? is_from_set_tier
function league.next_tier(id, last, number)
  local chosen = redis.call("HGET", keys.league_tiers, id)
  if chosen then return chosen + 0, true end
  if not last then return 1 end
  local moved = last.zone == "promote" and 1 or last.zone == "demote" and -1 or 0
  return math.max(1, last.tier + moved - league.rules().idle_drop * math.max(0, number - last.number - 1))
end

return league
