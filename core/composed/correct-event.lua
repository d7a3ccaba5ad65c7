-- Composed from correct.lua for {"idle_s":60,"journal_s":60,"max_attempts":3,"qualifying":1,"versions":true} and [ManyPeriods].
-- KEYS: state, periods, left_out, journal, journaled, moves, idle, hidden, ranks, data, unqualified, written
local args_wanted, args_is_revert, args_id, args_set_time_ms, args_journal_lines, args_span, args_qualifying, args_remembered_moves, args_cause, args_later_ms, args_closed_fields, args_epoch = cmsgpack.unpack(ARGV[1])
local function keys_ranking(nth) return { hidden = KEYS[8 + (nth - 1) * 5], ranks = KEYS[9 + (nth - 1) * 5], data = KEYS[10 + (nth - 1) * 5], unqualified = KEYS[11 + (nth - 1) * 5], written = KEYS[12 + (nth - 1) * 5], name = KEYS[8 + (nth - 1) * 5]:sub(#KEYS[1] + 3), scope = KEYS[8 + (nth - 1) * 5]:sub(#KEYS[1] + 3):match(":(.*)") } end
local clock_reading_us = nil
local function layout_has_fields(key, given) return key + 0 == given + 0 end
local function layout_range(ranking, from, to) return redis.call((true and "ZREVRANGE" or "ZRANGE"), ranking.ranks, from, to, "WITHSCORES") end
local function layout_listed(range, nth) return range[2 * nth - 1], range[2 * nth] end
local function layout_is_better(key, other) return key + 0 ~= other + 0 and (key + 0 > other + 0) == true end
local function entries_find(ranking, id)
  do
    return redis.call("ZSCORE", ranking.ranks, id) or redis.call("HGET", ranking.unqualified, id)
  end
end
local function entries_find_even_hidden(ranking, id)
  return entries_find(ranking, id) or redis.call("HGET", ranking.hidden, id)
end
local function journal_bounds(id)
  local from = struct.pack(">c1Hc0", "[", #id, id)
  return from, from .. "\255"
end
local function clock_now_us()
  if not clock_reading_us then
    local time = redis.call("TIME")
    clock_reading_us = time[1] * 1000000 + time[2]
  end
  return clock_reading_us
end
local function clock_upkeep_ms() return args_set_time_ms or math.floor(clock_now_us() / 1000) end
local function journal_short_request(id, request) return request:sub(#id + 5 + struct.unpack(">H", request, #id + 3)) end
local function journal_add(ranking, id, cause, before, after, old_data, request)
  local from, past = journal_bounds(id)
  local last = redis.call("ZREVRANGEBYLEX", KEYS[4], past, from, "LIMIT", "0", "1")[1]
  local number, now_ms, name = last and struct.unpack(">d", last, #from) + 1 or 1, clock_upkeep_ms(), ranking.name
  before, after = before or "", after or ""
  do
    request = request and journal_short_request(id, request) or ""
  end
  local line = struct.pack(">Hc0ddc1", #id, id, number, now_ms, cause)
    .. struct.pack(">Hc0Bc0Bc0Hc0", #name, name, #before, before, #after, after, #request, request)
    .. (old_data or "")
  redis.call("ZADD", KEYS[4], "0", line)
  if not last then redis.call("ZADD", KEYS[5], string.format("%d", now_ms), id) end
  if number > args_journal_lines then
    local thin = (function()
local function journal_parse(line, from)
  local number, at_ms, cause, name, before, after, _, rest = struct.unpack(">ddc1Hc0Bc0Bc0Hc0", line, #from)
  return {
    number = number,
    window = math.floor(at_ms / (300000)),
    is_move = cause == ("m"),
    name = name,
    had_entry = before ~= "",
    has_entry = after ~= "",
    has_data = rest <= #line,
  }
end
local function journal_neighbour(lines, first, from, own)
  for at = first, #lines do
    local other = journal_parse(lines[at], from)
    if other.name == own.name then return other.window == own.window and not other.is_move and other end
  end
end
local function journal_thin(from, past, number)
  local bound = "(" .. from:sub(2) .. struct.pack(">d", number + 1)
  local reach = 2 * (args_span or 1) + 6
  local older = redis.call("ZREVRANGEBYLEX", KEYS[4], bound, from, "LIMIT", "0", reach)
  local own = older[1] and journal_parse(older[1], from)
  if not (own and own.number == number and own.had_entry and own.has_entry) or own.is_move then return end
  local earlier = journal_neighbour(older, 2, from, own)
  if not earlier or own.has_data and not earlier.has_data then return end
  local later =
    journal_neighbour(redis.call("ZRANGEBYLEX", KEYS[4], bound, past, "LIMIT", "0", reach), 1, from, own)
  if later and later.had_entry then redis.call("ZREM", KEYS[4], older[1]) end
end
return journal_thin
end)()
    thin(from, past, number - args_journal_lines)
  end
end
local function journal_add_removal(ranking, id, cause, key, request)
  journal_add(ranking, id, cause, key, false, redis.call("HGET", ranking.data, id) or nil, request)
end
local function entries_move_hidden(ranking, id, old, new)
  if new then
    redis.call("HSET", ranking.hidden, id, new)
  else
    redis.call("HDEL", ranking.hidden, id)
  end
end
local function entries_move_unqualified(ranking, id, old, new)
  if new then
    redis.call("HSET", ranking.unqualified, id, new)
  else
    redis.call("HDEL", ranking.unqualified, id)
  end
end
local function entries_remove(ranking, id, cause)
  if true and cause then
    local old = entries_find_even_hidden(ranking, id)
    if old then journal_add_removal(ranking, id, cause, old) end
  end
  local key, hidden = redis.call("ZSCORE", ranking.ranks, id), redis.call("HGET", ranking.hidden, id)
  if key then redis.call("ZREM", ranking.ranks, id) end
  if hidden then entries_move_hidden(ranking, id, hidden, false) end
  if true and not key then
    key = redis.call("HGET", ranking.unqualified, id)
    if key then entries_move_unqualified(ranking, id, key, false) end
  end
  do redis.call("ZREM", ranking.written, id) end
  for _, part in ipairs({ "data" }) do
    redis.call("HDEL", ranking[part], id)
  end
  return (key or hidden) ~= false
end
local function qualifying_is_met(key)
  local first, least
  do
    first, least = key + 0, struct.unpack(">d", args_qualifying)
  end
  return first == least or (first > least) == true
end
local function moves_note(ranking, id)
  local last = redis.call("ZRANGE", KEYS[6], "-1", "-1", "WITHSCORES")[2] or 0
  local number = string.format("%d", math.max(last + 1, clock_now_us()))
  redis.call("ZADD", KEYS[6], number, struct.pack(">Hc0", #id, id) .. ranking.name)
  redis.call("ZREMRANGEBYRANK", KEYS[6], 0, -args_remembered_moves - 1)
  redis.call("PEXPIRE", KEYS[6], ("86400000"))
end
local function entries_move(ranking, id, old, new)
  do
    local short = old and not qualifying_is_met(old) and old
    if not qualifying_is_met(new) then
      if old and not short then
        redis.call("ZREM", ranking.ranks, id)
        do moves_note(ranking, id) end
      end
      return entries_move_unqualified(ranking, id, short, new)
    elseif short then
      entries_move_unqualified(ranking, id, short, false)
      old = false
    end
  end
  redis.call("ZADD", ranking.ranks, new, id)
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
  if true and not qualifying_is_met(key) then is_banned = false end
  if is_banned then
    entries_move_hidden(ranking, id, false, key)
  else
    entries_move(ranking, id, false, key)
  end
  entries_set_data(ranking, id, data)
  return old_data ~= data and (old_data or ("-")) or nil
end
local function idleness_set(ranking, id, time_ms)
  if redis.call("ZADD", ranking.written, time_ms, id) == 1 then
    redis.call("ZADD", KEYS[7], "LT", time_ms, ranking.name)
  end
end
local function idleness_now() return string.format("%d", clock_upkeep_ms()) end
local function idleness_touch(ranking, id) idleness_set(ranking, id, idleness_now()) end
local function upkeep_after_write(ranking, row_count, has_entries, later_ms)
  local most = 2 * row_count + 5
  local is_listed = false
  do
    return false
  end
end
local function gate_check(epoch, closed_field, ban_field)
  do
    local state = redis.call("HMGET", KEYS[1], "open", closed_field, ban_field)
    return state[1] == epoch, state[2] and ("c") or false, state[3]
  end
end
local wanted = args_wanted
local function is_fixed(ranking)
  do
    return false
  end
end
local function is_final(ranking, closed_field)
  return redis.call("HGET", KEYS[1], closed_field) == "paying"
    or redis.call("ZSCORE", KEYS[2], ranking.name:match("^[^:]*")) == "2"
end
local function next_key(old)
  if not wanted.key or args_is_revert then return wanted.key or false end
  if old and layout_has_fields(old, wanted.key) then return old end
  do
    return wanted.key
  end
end
local function falls_out(ranking, old, key)
  if not (old and redis.call("HGET", KEYS[3], ranking.scope)) then return false end
  local last = layout_range(ranking, -1, -1)
  local _, worst = nil, old
  if last[1] then
    _, worst = layout_listed(last, 1)
  end
  return layout_is_better(old, key) and layout_is_better(worst, key)
end
local function change(nth, ranking, old, key, is_banned)
  if key then
    local data = wanted.data or redis.call("HGET", ranking.data, args_id)
    local old_data = entries_replace(ranking, args_id, key, data ~= "" and data, is_banned)
    do journal_add(ranking, args_id, args_cause, old, key, old_data) end
    moves_note(ranking, args_id)
    do idleness_touch(ranking, args_id) end
  else
    entries_remove(ranking, args_id, args_cause)
  end
  upkeep_after_write(ranking, 1, false, args_later_ms[nth])
end
local function correct(is_banned)
  local result = ("n")
  for nth, closed_field in ipairs(args_closed_fields) do
    local ranking = keys_ranking(nth)
    if not is_final(ranking, closed_field) then
      local old = entries_find_even_hidden(ranking, args_id)
      if wanted.found and wanted.found ~= (old or "") then return ("s") end
      local key = next_key(old)
      if key ~= old or wanted.data then
        change(nth, ranking, old, key, is_banned or is_fixed(ranking))
        result = ("u")
      end
    elseif nth == 1 then
      return ("c")
    end
  end
  return result
end
local is_let_through, _, ban = gate_check(args_epoch, args_closed_fields[1], "ban:" .. args_id)
if is_let_through then
if not wanted.key then redis.call("HDEL", KEYS[1], "") end
return correct(ban == "banned")
end
return false
