-- Composed from write_league.lua for {"league":{"tiers":["low","high"]},"period":"week"} and [Reports, Combines, Adds, Indexed].
-- KEYS: state, seats, groups, league_players, league_tiers, league_unfixed, rankings, periods, ranks, result, hidden
local args_scope, args_number, args_starts_at_ms, args_stem, args_rules, args_shard, args_period, args_ends_at, args_epoch, args_closed_field, args_rows = cmsgpack.unpack(ARGV[1])
local function keys_named(name) return { ranks = args_stem .. "ranks:" .. name, result = args_stem .. "result:" .. name, hidden = args_stem .. "hidden:" .. name } end
local clock_reading_us = nil
local seating_allowance = 512
local league_unpacked_rules = nil
local league_rank_texts = {}
local function gate_find_bans(ids)
  local fields = {}
  for at = 1, #ids do
    fields[at] = "ban:" .. ids[at]
  end
  return redis.call("HMGET", KEYS[1], unpack(fields))
end
local function league_keys_of(scope)
  local ranking = keys_named(args_period .. ":" .. scope)
  return ranking
end
local function operators_is_rounded(value, amount, sum)
  return value % 1 == 0 and amount % 1 == 0 and (sum - value ~= amount or sum - amount ~= value)
end
local function combine_apply(old, program, is_first)
  local before = old + 0
  local score = true and before or before - before % 1
  local at, length, has_prevailed, verdict = 1, #program, false, nil
  while at <= length do
    local operator, field, operand, unit, min, limit
    operator, field, operand, unit, min, limit, at = struct.unpack(">BBdddd", program, at)
    local stored = score
    local value = stored
    if operator == (2) then
      value, has_prevailed = stored + operand, true
      if value < min or value >= limit then return nil, field end
      if true and operators_is_rounded(stored, operand, value) then return nil, field end
    end
    score = true and value or score + (value - stored) * unit
  end
  local has_lost = length > 0 and not has_prevailed or (verdict or 1) <= 0
  if score == before then
    return old, has_lost
  end
  if true and (score % 1 ~= 0 or math.abs(score) >= 1e15) then
    return string.format("%.17g", score), has_lost
  end
  return string.format("%d", score), has_lost
end
local function row_next_key(old, given, program, stamp, id)
  local key, outcome = given, false
  if true and old and program then
    key, outcome = combine_apply(old, program)
  elseif not given then
    return nil, 0
  end
  return key, outcome
end
local function row_write(ranking, id, given, refusal, program, stamp, request, data, wanted)
  local old, used = redis.call("ZSCORE", ranking.ranks, id), nil
  if refusal then return refusal .. (old or ""), old end
  local key, outcome = row_next_key(old, given, program, stamp, id)
  if not key then return ("o") .. outcome, false end
  local has_changed, old_data = key ~= old, nil
  if has_changed then redis.call("ZADD", ranking.ranks, key, id) end
  local letter = has_changed and ("u") or ("n")
  return key == given and letter or letter .. key, key, true
end
local function index_add(name)
  if redis.call("ZADD", KEYS[7], "NX", "0", name) == 0 then return false end
  redis.call("ZADD", KEYS[8], "NX", "0", name:match("^[^:]*"))
  return redis.call("ZRANGE", KEYS[7], "0", "0")[1]
end
local function gate_check(epoch, closed_field, ban_field)
  do
    local state = redis.call("HMGET", KEYS[1], "open", closed_field, ban_field)
    return state[1] == epoch, state[2] and ("c") or false, state[3]
  end
end
local admit
local function apply(given, period_refusal, has_had_bans)
  local is_banned = has_had_bans and gate_find_bans({ given.id })[1]
  local scope = redis.call("HGET", KEYS[2], given.id)
  if scope then
    scope = scope:match("|(.*)")
    if args_scope ~= "" and args_scope ~= scope then return given.removes and ("n") or ("w") end
    if redis.call("HEXISTS", KEYS[3], "fixed:" .. scope) == 1 then period_refusal = ("c") end
  elseif not given.removes then
    admit = admit or (function()
local function league_parse(text)
  if not text or text == "" then return nil end
  local number, period, tier, group, rank, zone = text:match("^(%S+) (%S+) (%d+) (%d+) ?(%d*) ?(%a*)")
  return { number = number + 0, period = period, tier = tier + 0, group = group, rank = tonumber(rank), zone = zone }
end
local function clock_now_us()
  if not clock_reading_us then
    local time = redis.call("TIME")
    clock_reading_us = time[1] * 1000000 + time[2]
  end
  return clock_reading_us
end
local function seating_refusal(last)
  if last and last.number > args_number or redis.call("HEXISTS", KEYS[3], "fixed_through") == 1 then
    return ("c")
  end
  local early_ms = args_starts_at_ms and args_starts_at_ms - math.floor(clock_now_us() / 1000) or 0
  if early_ms > 0 then return ("l") .. string.format("%d", early_ms) end
  if seating_allowance <= 0 then return ("l") .. "0" end
end
local function seating_refusal_of_row(given, last, period_refusal, is_banned)
  local refusal = period_refusal
    or args_scope ~= "" and ("w")
    or seating_refusal(last)
    or is_banned and ("b")
  return refusal or not given.key and ("o") .. "0"
end
local function league_rules()
  league_unpacked_rules = league_unpacked_rules or cmsgpack.unpack(args_rules)
  return league_unpacked_rules
end
local function league_scope(tier, group) return league_rules().names[tier] .. ":" .. group end
local function layout_ids(ranking, from, to) return redis.call((true and "ZREVRANGE" or "ZRANGE"), ranking.ranks, from, to) end
local function layout_range(ranking, from, to) return redis.call((true and "ZREVRANGE" or "ZRANGE"), ranking.ranks, from, to, "WITHSCORES") end
local function layout_listed(range, nth) return range[2 * nth - 1], range[2 * nth] end
local function layout_starts_with_zero(key)
  do
    return key + 0 == 0
  end
end
local function league_standings(ranking, tier)
  local rules, ids, fields = league_rules(), {}, {}
  do
    ids = layout_ids(ranking, 0, -1)
  end
  local count = #ids
  local counted = math.min(count, rules.size)
  local up = tier < #rules.names and math.ceil(rules.promote[tier] * counted / rules.size) or 0
  local down = tier > 1 and math.floor(rules.demote[tier] * counted / rules.size) or 0
  local leaders = true and up > 0 and layout_range(ranking, 0, up - 1)
  local ranks, zones, rank, zone, has_met_zero = {}, {}, 0, nil, false
  for place = 1, count do
    do
      rank = false or place
      zone = place <= up and "promote" or place > count - down and "demote" or "stay"
      if leaders and place <= up then
        local _, key = layout_listed(leaders, place)
        if layout_starts_with_zero(key) then has_met_zero = true end
        if has_met_zero then zone = "stay" end
      end
    end
    ranks[place], zones[place] = rank, zone
  end
  return ids, ranks, zones
end
local function league_fix(period, group)
  local groups = args_stem .. "groups:" .. period
  local record = redis.call("HGET", groups, group)
  if not record then return 1 end
  local tier = league_parse(record).tier
  local scope = league_scope(tier, group)
  if redis.call("HEXISTS", groups, "fixed:" .. scope) == 1 then return 1 end
  local mark = string.format("%d", redis.call("HINCRBY", KEYS[1], "league_changes", "1") + 1)
  redis.call("HSET", groups, "fixed:" .. scope, mark)
  local ranking = keys_named(period .. ":" .. scope)
  local ids, ranks, zones = league_standings(ranking, tier)
  local results, endings = {}, {}
  for place, id in ipairs(ids) do
    local rank = league_rank_texts[ranks[place]] or string.format("%d", ranks[place])
    league_rank_texts[ranks[place]] = rank
    results[2 * place - 1], results[2 * place] = id, "[" .. rank .. ',"' .. zones[place] .. '"]'
    endings[place] = " " .. rank .. " " .. zones[place]
  end
  if #ids > 0 then redis.call("HSET", ranking.result, unpack(results)) end
  for _, id in ipairs(redis.call("HKEYS", ranking.hidden)) do
    ids[#ids + 1] = id
  end
  local records = {}
  for place, latest in ipairs(#ids > 0 and redis.call("HMGET", KEYS[4], unpack(ids)) or {}) do
    if latest == record then
      records[#records + 1] = ids[place]
      records[#records + 1] = record .. (endings[place] or " 0 stay")
    end
  end
  if #records > 0 then redis.call("HSET", KEYS[4], unpack(records)) end
  return #ids + 4
end
local function league_next_tier(id, last, number)
  local chosen = redis.call("HGET", KEYS[5], id)
  if chosen then return chosen + 0, true end
  if not last then return 1 end
  local moved = last.zone == "promote" and 1 or last.zone == "demote" and -1 or 0
  return math.max(1, last.tier + moved - league_rules().idle_drop * math.max(0, number - last.number - 1))
end
local function seating_take(tier, bracket, seats)
  local field = string.format("open:%d:", tier) .. bracket
  local group, taken = (redis.call("HGET", KEYS[3], field) or ""):match("(%d+) (%d+)")
  if not group
    or taken + 0 >= seats
    or redis.call("HEXISTS", KEYS[3], "fixed:" .. league_scope(tier, group)) == 1 then
    local nth = redis.call("HINCRBY", KEYS[3], "count", "1")
    group, taken = string.format("%d", (nth - 1) * league_rules().shards + args_shard + 1), 0
    redis.call("HSET", KEYS[3], group, string.format("%d %s %d %s", args_number, args_period, tier, group))
    redis.call("HSET", KEYS[6], args_period, string.format("%d", args_ends_at))
  end
  redis.call("HSET", KEYS[3], field, string.format("%s %d", group, taken + 1))
  return group
end
local function seating_seat(id, last, last_text, bracket, seats)
  if last and last.number < args_number and not last.rank then
    seating_allowance = seating_allowance - league_fix(last.period, last.group)
    last_text = redis.call("HGET", KEYS[4], id)
    last = league_parse(last_text)
  end
  local tier, is_chosen = league_next_tier(id, last, args_number)
  local group = seating_take(tier, bracket, seats)
  local scope = league_scope(tier, group)
  redis.call("HSET", KEYS[2], id, (last and last.number < args_number and last_text or "") .. "|" .. scope)
  redis.call("HSET", KEYS[4], id, string.format("%d %s %d %s", args_number, args_period, tier, group))
  if is_chosen then redis.call("HDEL", KEYS[5], id) end
  return scope
end
local function seating_admit(given, period_refusal, is_banned)
  local last_text = redis.call("HGET", KEYS[4], given.id)
  local last = league_parse(last_text)
  local refusal = seating_refusal_of_row(given, last, period_refusal, is_banned)
  if refusal then return nil, refusal end
  return seating_seat(given.id, last, last_text, given.bracket or "", given.seats)
end
return seating_admit
end)()
    local refusal
    scope, refusal = admit(given, period_refusal, is_banned)
    if not scope then return refusal end
  end
  local ranking = league_keys_of(scope or "")
  local write, refusal = row_write, period_refusal or is_banned and ("b")
  local result, _, has_counted = write(
    ranking,
    given.id,
    given.key,
    refusal,
    given.program,
    given.stamp,
    given.request,
    given.data,
    given.conditions
  )
  if has_counted then index_add(args_period .. ":" .. scope) end
  return { ("g") .. scope, result }
end
local is_let_through, period_refusal, has_had_bans = gate_check(args_epoch, args_closed_field, "bans")
if is_let_through then
local reply = { "" }
local deferral = nil
for at, given in ipairs(args_rows) do
  local result = deferral or apply(given, period_refusal, has_had_bans)
  if type(result) == "string" and result:sub(1, 1) == ("l") then deferral = result end
  reply[at + 1] = result
end
return reply
end
return false
