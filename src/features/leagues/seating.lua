-- Gives a player their seat in one period of a league. `league.lua` describes what is stored.
local args = require("args")
local clock = require("clock")
local conditions = require("conditions")
local keys = require("keys")
local kind = require("kind")
local league = require("league")
local requests = require("requests")
local status = require("status")

local seating = {}

-- How many more entries this script may fix.
seating.allowance = 512

---@return string? status why the player cannot be seated, if they cannot
function seating.refusal(last)
  if last and last.number > args.number or redis.call("HEXISTS", keys.groups, "fixed_through") == 1 then
    return status.CLOSED
  end
  -- The seat would fix a group whose period is still going on.
  local early_ms = args.starts_at_ms and args.starts_at_ms - math.floor(clock.now_us() / 1000) or 0
  if early_ms > 0 then return status.LATER .. string.format("%d", early_ms) end
  if seating.allowance <= 0 then return status.LATER .. "0" end
end

---Takes a seat in the newest group of the tier and the bracket, or in a new one.
---@return string group
function seating.take(tier, bracket, seats)
  local field = string.format("open:%d:", tier) .. bracket
  local group, taken = (redis.call("HGET", keys.groups, field) or ""):match("(%d+) (%d+)")
  if
    not group
    or taken + 0 >= seats
    or redis.call("HEXISTS", keys.groups, "fixed:" .. league.scope(tier, group)) == 1
  then
    local nth = redis.call("HINCRBY", keys.groups, "count", "1")
    group, taken = string.format("%d", (nth - 1) * league.rules().shards + args.shard + 1), 0
    redis.call("HSET", keys.groups, group, string.format("%d %s %d %s", args.number, args.period, tier, group))
    redis.call("HSET", keys.league_unfixed, args.period, string.format("%d", args.ends_at))
  end
  redis.call("HSET", keys.groups, field, string.format("%s %d", group, taken + 1))
  return group
end

---@param last table? the player's latest record
---@param last_text string|false the same, as it is stored
---@return string scope
function seating.seat(id, last, last_text, bracket, seats)
  if last and last.number < args.number and not last.rank then
    seating.allowance = seating.allowance - league.fix(last.period, last.group)
    last_text = redis.call("HGET", keys.league_players, id)
    last = league.parse(last_text)
  end
  local tier, is_chosen = league.next_tier(id, last, args.number)
  local group = seating.take(tier, bracket, seats)
  local scope = league.scope(tier, group)
  redis.call("HSET", keys.seats, id, (last and last.number < args.number and last_text or "") .. "|" .. scope)
  redis.call("HSET", keys.league_players, id, string.format("%d %s %d %s", args.number, args.period, tier, group))
  if is_chosen then redis.call("HDEL", keys.league_tiers, id) end
  return scope
end

---@return string? status why this row earns its player no seat
function seating.refusal_of_row(given, last, period_refusal, is_banned)
  if kind.has_requests and given.request then
    if requests.is_remembered(redis.call("ZSCORE", keys.requests, given.request)) then return status.DUPLICATE end
  end
  local refusal = period_refusal
    or args.scope ~= "" and status.OTHER_GROUP
    or seating.refusal(last)
    or is_banned and status.BANNED
  if kind.has_conditions and not refusal then
    local period, used = league.keys_of(""), nil
    if kind.uses_attempts then used = conditions.attempts_used(period, given.id, given.conditions) end
    refusal = conditions.refusal(period, given.id, false, given.conditions, used)
  end
  return refusal or not given.key and status.OVERFLOW .. "0"
end

---Seats the player of a row, who has no seat yet.
---@param given table as `write_league.lua` describes a row
---@return string? scope, string? refusal
function seating.admit(given, period_refusal, is_banned)
  local last_text = redis.call("HGET", keys.league_players, given.id)
  local last = league.parse(last_text)
  local refusal = seating.refusal_of_row(given, last, period_refusal, is_banned)
  if refusal then return nil, refusal end
  return seating.seat(given.id, last, last_text, given.bracket or "", given.seats)
end

return seating
