-- Composed from write_one.lua for {"teams":{"top":10}} and [Reports, Combines, Adds, Indexed].
-- KEYS: state, rankings, periods, ranks, moved_to, team_sums, hidden, team_positions, team_ranks
local args_epoch, args_closed_field, args_id, args_program, args_key, args_team_top, args_ranking = cmsgpack.unpack(ARGV[1])
local function gate_check(epoch, closed_field, ban_field)
  do
    local state = redis.call("HMGET", KEYS[1], "open", closed_field, ban_field)
    return state[1] == epoch, state[2] and ("c") or false, state[3]
  end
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
local function teams_points(key)
  if not key then return 0, 0 end
  local value
  do
    value = key + 0
  end
  local high = math.floor(value / (4294967296))
  return high, value - high * 4294967296.0
end
local function teams_add(stored, high, low)
  high = high + (2147483648)
  if stored then
    local stored_high, stored_low = struct.unpack(">I4I4", stored)
    high, low = high - (2147483648) + stored_high, low + stored_low
  end
  local rest = low % (4294967296)
  high = high + (low - rest) / (4294967296)
  if high < (4294967296) then return struct.pack(">I4I4", high, rest) end
end
local function teams_sum_after(ranking, old, new)
  local old_high, old_low = teams_points(old)
  local high, low = teams_points(new)
  return teams_add(redis.call("HGET", ranking.team_sums, ranking.scope), high - old_high, low - old_low)
end
local function teams_refusal(ranking, old, new)
  local high, low = teams_points(new)
  if high < 0 or high >= (2147483648) or low % 1 ~= 0 then return ("p") end
  if not teams_sum_after(ranking, old, new) then return ("t") end
end
local function teams_count(ranking, old, new)
  local has_members = new or redis.call("EXISTS", ranking.ranks, ranking.hidden) > 0
  if has_members then
    redis.call("HSET", ranking.team_sums, ranking.scope, teams_sum_after(ranking, old, new), "", "0")
  else
    redis.call("HDEL", ranking.team_sums, ranking.scope, "")
  end
end
local function teams_threshold(ranking, new)
  local last, beyond
  do
    local range = redis.call("ZREVRANGE", ranking.ranks, args_team_top - 1, args_team_top, "WITHSCORES")
    last, beyond = range[2], range[4]
  end
  local high, low = teams_points(last)
  local new_high, new_low = teams_points(new)
  local is_counted = new and (new_high > high or new_high == high and new_low >= low)
  if is_counted then return teams_points(beyond) end
  return high, low
end
local function teams_at_least(key, least_high, least_low)
  local high, low = teams_points(key)
  if high > least_high or high == least_high and low >= least_low then return high, low end
  return least_high, least_low
end
local function teams_place(ranking, old, new)
  if new then
    redis.call("ZADD", ranking.team_ranks, "0", new .. ranking.scope)
    redis.call("HSET", ranking.team_positions, ranking.scope, new)
  else
    redis.call("HDEL", ranking.team_positions, ranking.scope)
  end
  if not old then return end
  redis.call("ZREM", ranking.team_ranks, old .. ranking.scope)
end
local function teams_follow(ranking, id, old, new)
  teams_count(ranking, old, new)
  local least_high, least_low = 0, 0
  do
    least_high, least_low = teams_threshold(ranking, new)
  end
  local old_high, old_low = teams_at_least(old, least_high, least_low)
  local high, low = teams_at_least(new, least_high, least_low)
  local before = redis.call("HGET", ranking.team_positions, ranking.scope)
  local after = (new or redis.call("EXISTS", ranking.ranks) == 1) and teams_add(before, high - old_high, low - old_low)
  if after ~= before then teams_place(ranking, before, after) end
end
local function entries_move(ranking, id, old, new)
  redis.call("ZADD", ranking.ranks, new, id)
  do teams_follow(ranking, id, old, new) end
end
local function row_write(ranking, id, given, refusal, program, stamp, request, data, wanted)
  local old, used = redis.call("ZSCORE", ranking.ranks, id), nil
  if true and not old then
    local team = redis.call("HGET", ranking.moved_to, id)
    if team then return ("m") .. team, false end
  end
  if refusal then return refusal .. (old or ""), old end
  local key, outcome = row_next_key(old, given, program, stamp, id)
  if not key then return ("o") .. outcome, false end
  if true and key ~= old then
    local team_refusal = teams_refusal(ranking, old, key)
    if team_refusal then return team_refusal, false end
  end
  local has_changed, old_data = key ~= old, nil
  if has_changed then entries_move(ranking, id, old, key) end
  local letter = has_changed and ("u") or ("n")
  return key == given and letter or letter .. key, key, true
end
local function index_remove_if_empty(ranking, name)
  if redis.call("EXISTS", ranking.ranks, ranking.hidden, ranking.moved_to) > 0 then return false end
  redis.call("ZREM", KEYS[2], name)
  return true
end
local function index_add(name)
  if redis.call("ZADD", KEYS[2], "NX", "0", name) == 0 then return false end
  redis.call("ZADD", KEYS[3], "NX", "0", name:match("^[^:]*"))
  return redis.call("ZRANGE", KEYS[2], "0", "0")[1]
end
local function upkeep_after_write(ranking, row_count, has_entries, later_ms)
  local most = 2 * row_count + 5
  local is_listed = false
  do
    local name = args_ranking
    if not has_entries and index_remove_if_empty(ranking, name) then return false end
    return not is_listed and index_add(name)
  end
end
local is_let_through, period_refusal, is_banned = gate_check(args_epoch, args_closed_field, "ban:" .. args_id)
if is_let_through then
local ranking, refusal = { ranks = KEYS[4], moved_to = KEYS[5], team_sums = KEYS[6], hidden = KEYS[7], team_positions = KEYS[8], team_ranks = KEYS[9], scope = KEYS[7]:sub(#KEYS[1] + 3):match(":(.*)") }, period_refusal or is_banned and ("b")
local reply
local key, oldest = false, false
local wanted = false
do
  local program, stamp = true and args_program, false
  local request, data = false, false
  reply, key = row_write(ranking, args_id, args_key, refusal, program, stamp, request, data, wanted)
end
if true and not period_refusal then
  oldest = upkeep_after_write(ranking, 1, key ~= false)
end
if oldest or false then reply = { oldest or "", reply } end
return reply
end
return false
