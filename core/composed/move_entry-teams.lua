-- Composed from move_entry.lua for {"teams":{"top":10}} and [Combines, Adds, Indexed].
-- KEYS: state, moves, rankings, periods, data, ranks, hidden, team_sums, team_positions, team_ranks, moved_to
local args_id, args_team_top, args_remembered_moves, args_ranking, args_later_ms, args_closed_fields, args_found, args_rows, args_epoch, args_closed_field = cmsgpack.unpack(ARGV[1])
local function keys_ranking(nth) return { data = KEYS[5 + (nth - 1) * 7], ranks = KEYS[6 + (nth - 1) * 7], hidden = KEYS[7 + (nth - 1) * 7], team_sums = KEYS[8 + (nth - 1) * 7], team_positions = KEYS[9 + (nth - 1) * 7], team_ranks = KEYS[10 + (nth - 1) * 7], moved_to = KEYS[11 + (nth - 1) * 7], scope = KEYS[7 + (nth - 1) * 7]:sub(#KEYS[1] + 3):match(":(.*)"), name = KEYS[7 + (nth - 1) * 7]:sub(#KEYS[1] + 3) } end
local clock_reading_us = nil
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
local function entries_take_out(ranking, id, key)
  redis.call("ZREM", ranking.ranks, id)
  do teams_follow(ranking, id, key, (false)) end
end
local function entries_move_hidden(ranking, id, old, new)
  if new then
    redis.call("HSET", ranking.hidden, id, new)
  else
    redis.call("HDEL", ranking.hidden, id)
  end
  do teams_count(ranking, old, new) end
end
local function entries_remove(ranking, id, cause)
  local key, hidden = redis.call("ZSCORE", ranking.ranks, id), redis.call("HGET", ranking.hidden, id)
  if key then entries_take_out(ranking, id, key) end
  if hidden then entries_move_hidden(ranking, id, hidden, false) end
  for _, part in ipairs({ "data" }) do
    redis.call("HDEL", ranking[part], id)
  end
  return (key or hidden) ~= false
end
local function entries_move(ranking, id, old, new)
  redis.call("ZADD", ranking.ranks, new, id)
  do teams_follow(ranking, id, old, new) end
end
local function entries_set_data(ranking, id, data)
  local old = redis.call("HGET", ranking.data, id)
  if old == data then return nil end
  if data then
    redis.call("HSET", ranking.data, id, data)
  else
    redis.call("HDEL", ranking.data, id)
  end
  return old or ("-")
end
local function entries_replace(ranking, id, key, data, is_banned)
  local old_data = redis.call("HGET", ranking.data, id)
  entries_remove(ranking, id)
  do redis.call("HDEL", ranking.moved_to, id) end
  if is_banned then
    entries_move_hidden(ranking, id, false, key)
  else
    entries_move(ranking, id, false, key)
  end
  entries_set_data(ranking, id, data)
  return old_data ~= data and (old_data or ("-")) or nil
end
local function clock_now_us()
  if not clock_reading_us then
    local time = redis.call("TIME")
    clock_reading_us = time[1] * 1000000 + time[2]
  end
  return clock_reading_us
end
local function moves_note(ranking, id)
  local last = redis.call("ZRANGE", KEYS[2], "-1", "-1", "WITHSCORES")[2] or 0
  local number = string.format("%d", math.max(last + 1, clock_now_us()))
  redis.call("ZADD", KEYS[2], number, struct.pack(">Hc0", #id, id) .. ranking.name)
  redis.call("ZREMRANGEBYRANK", KEYS[2], 0, -args_remembered_moves - 1)
  redis.call("PEXPIRE", KEYS[2], ("86400000"))
end
local function index_remove_if_empty(ranking, name)
  if redis.call("EXISTS", ranking.ranks, ranking.hidden, ranking.moved_to) > 0 then return false end
  redis.call("ZREM", KEYS[3], name)
  return true
end
local function index_add(name)
  if redis.call("ZADD", KEYS[3], "NX", "0", name) == 0 then return false end
  redis.call("ZADD", KEYS[4], "NX", "0", name:match("^[^:]*"))
  return redis.call("ZRANGE", KEYS[3], "0", "0")[1]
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
local function spans_open_periods()
  local open = { 1 }
  for nth, is_closed in
    ipairs(#args_closed_fields > 1 and redis.call("HMGET", KEYS[1], unpack(args_closed_fields)) or {})
  do
    if nth > 1 and not is_closed then open[#open + 1] = nth end
  end
  return open
end
local function entries_find_even_hidden(ranking, id)
  return redis.call("ZSCORE", ranking.ranks, id) or redis.call("HGET", ranking.hidden, id)
end
local function teams_refusal(ranking, old, new)
  local high, low = teams_points(new)
  if high < 0 or high >= (2147483648) or low % 1 ~= 0 then return ("p") end
  if not teams_sum_after(ranking, old, new) then return ("t") end
end
local function teams_leave_address(ranking, source, id, had_entry)
  if not had_entry and redis.call("HEXISTS", source.moved_to, id) == 1 then return end
  redis.call("HDEL", ranking.moved_to, id)
  index_remove_if_empty(ranking, ranking.name)
  redis.call("HSET", source.moved_to, id, ranking.scope)
  index_add(source.name)
end
local function gate_check(epoch, closed_field, ban_field)
  do
    local state = redis.call("HMGET", KEYS[1], "open", closed_field, ban_field)
    return state[1] == epoch, state[2] and ("c") or false, state[3]
  end
end
local function combine(old, found, given)
  do
    if not old then return found, false end
    return row_next_key(old, given.key, given.program, given.stamp)
  end
end
local function move_counters(ranking, source)
end
local function last_written_ms(ranking) return tonumber(redis.call("ZSCORE", ranking.written, args_id)) or 0 end
local function move(move_of_period, is_hidden)
  local nth, ranking, source, old, key, has_lost = unpack(move_of_period)
  local data = not has_lost and redis.call("HGET", source.data, args_id) or redis.call("HGET", ranking.data, args_id)
  local written_ms
  entries_remove(source, args_id)
  local old_data = entries_replace(ranking, args_id, key, data, is_hidden)
  moves_note(source, args_id)
  moves_note(ranking, args_id)
  move_counters(ranking, source)
  index_remove_if_empty(source, source.name)
  upkeep_after_write(ranking, 1, true, args_later_ms[nth])
end
local function move_all(period_refusal, is_hidden)
  if period_refusal then return period_refusal end
  local planned = {}
  for _, nth in ipairs(spans_open_periods()) do
    local target, source, found = keys_ranking(2 * nth - 1), keys_ranking(2 * nth), args_found[nth]
    if entries_find_even_hidden(source, args_id) ~= found then return ("s") end
    if found then
      local old = entries_find_even_hidden(target, args_id)
      local key, outcome = combine(old, found, args_rows[nth])
      if not key then return ("o") .. outcome end
      do
        local refusal = teams_refusal(target, old, key)
        if refusal then return refusal end
      end
      planned[#planned + 1] = { nth, target, source, old, key, outcome }
    end
  end
  for _, move_of_period in ipairs(planned) do
    move(move_of_period, is_hidden)
  end
  do teams_leave_address({ data = KEYS[5], ranks = KEYS[6], hidden = KEYS[7], team_sums = KEYS[8], team_positions = KEYS[9], team_ranks = KEYS[10], moved_to = KEYS[11], scope = KEYS[7]:sub(#KEYS[1] + 3):match(":(.*)"), name = KEYS[7]:sub(#KEYS[1] + 3) }, keys_ranking(2), args_id, #planned > 0) end
  return #planned > 0 and ("u") or ("n")
end
local is_let_through, period_refusal, ban = gate_check(args_epoch, args_closed_field, "ban:" .. args_id)
if is_let_through then
return move_all(period_refusal, ban == "banned")
end
return false
