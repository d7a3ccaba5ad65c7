-- Composed from write_one.lua for {"idle_s":60,"journal_s":60,"max_attempts":3,"qualifying":1,"versions":true} and [Reports, Replaces, HasVersions, UsesAttempts, HasRequests].
-- KEYS: state, requests, idle, moves, journal, journaled, ranks, unqualified, attempts, versions, written, hidden
local args_epoch, args_closed_field, args_id, args_conditions, args_request, args_key, args_set_time_ms, args_qualifying, args_remembered_moves, args_journal_lines, args_span, args_request_ttl_ms = cmsgpack.unpack(ARGV[1])
local clock_reading_us = nil
local requests_expires_at = nil
local function gate_check(epoch, closed_field, ban_field)
  do
    local state = redis.call("HMGET", KEYS[1], "open", closed_field, ban_field)
    return state[1] == epoch, state[2] and ("c") or false, state[3]
  end
end
local function clock_now_us()
  if not clock_reading_us then
    local time = redis.call("TIME")
    clock_reading_us = time[1] * 1000000 + time[2]
  end
  return clock_reading_us
end
local function requests_is_remembered(score)
  do
    return score and score + 0 > clock_now_us() / 1000
  end
end
local function conditions_attempts_used(ranking, id, wanted)
  do
    return redis.call("HGET", ranking.attempts, id) or "0"
  end
end
local function conditions_is_newer(version, last)
  if not last then return true end
  local high, low = struct.unpack(">i4I4", version)
  local last_high, last_low = struct.unpack(">i4I4", last)
  return high > last_high or high == last_high and low > last_low
end
local function conditions_is_stale(ranking, id, wanted)
  if not wanted.version then return false end
  local last = redis.call("HGET", ranking.versions, id)
  return not conditions_is_newer(wanted.version, last)
end
local function conditions_refusal(ranking, id, old, wanted, used)
  if true and conditions_is_stale(ranking, id, wanted) then return ("s") end
  if true and wanted.max_attempts and used + 0 >= wanted.max_attempts then return ("x") end
end
local function conditions_repeats_version(ranking, id, wanted)
  do
    return redis.call("HGET", ranking.versions, id) == wanted.version
  end
end
local function idleness_set(ranking, id, time_ms)
  if redis.call("ZADD", ranking.written, time_ms, id) == 1 then
    redis.call("ZADD", KEYS[3], "LT", time_ms, ranking.name)
  end
end
local function clock_upkeep_ms() return args_set_time_ms or math.floor(clock_now_us() / 1000) end
local function idleness_now() return string.format("%d", clock_upkeep_ms()) end
local function idleness_touch(ranking, id) idleness_set(ranking, id, idleness_now()) end
local function layout_has_fields(key, given) return key + 0 == given + 0 end
local function row_next_key(old, given, program, stamp, id)
  local key, outcome = given, false
  if not given then
    return nil, 0
  elseif true and old and layout_has_fields(old, given) then
    return old, false
  end
  return key, outcome
end
local function qualifying_is_met(key)
  local first, least
  do
    first, least = key + 0, struct.unpack(">d", args_qualifying)
  end
  return first == least or (first > least) == true
end
local function moves_note(ranking, id)
  local last = redis.call("ZRANGE", KEYS[4], "-1", "-1", "WITHSCORES")[2] or 0
  local number = string.format("%d", math.max(last + 1, clock_now_us()))
  redis.call("ZADD", KEYS[4], number, struct.pack(">Hc0", #id, id) .. ranking.name)
  redis.call("ZREMRANGEBYRANK", KEYS[4], 0, -args_remembered_moves - 1)
  redis.call("PEXPIRE", KEYS[4], ("86400000"))
end
local function entries_move_unqualified(ranking, id, old, new)
  if new then
    redis.call("HSET", ranking.unqualified, id, new)
  else
    redis.call("HDEL", ranking.unqualified, id)
  end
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
local function journal_bounds(id)
  local from = struct.pack(">c1Hc0", "[", #id, id)
  return from, from .. "\255"
end
local function journal_short_request(id, request) return request:sub(#id + 5 + struct.unpack(">H", request, #id + 3)) end
local function journal_add(ranking, id, cause, before, after, old_data, request)
  local from, past = journal_bounds(id)
  local last = redis.call("ZREVRANGEBYLEX", KEYS[5], past, from, "LIMIT", "0", "1")[1]
  local number, now_ms, name = last and struct.unpack(">d", last, #from) + 1 or 1, clock_upkeep_ms(), ranking.name
  before, after = before or "", after or ""
  do
    request = request and journal_short_request(id, request) or ""
  end
  local line = struct.pack(">Hc0ddc1", #id, id, number, now_ms, cause)
    .. struct.pack(">Hc0Bc0Bc0Hc0", #name, name, #before, before, #after, after, #request, request)
    .. (old_data or "")
  redis.call("ZADD", KEYS[5], "0", line)
  if not last then redis.call("ZADD", KEYS[6], string.format("%d", now_ms), id) end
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
  local older = redis.call("ZREVRANGEBYLEX", KEYS[5], bound, from, "LIMIT", "0", reach)
  local own = older[1] and journal_parse(older[1], from)
  if not (own and own.number == number and own.had_entry and own.has_entry) or own.is_move then return end
  local earlier = journal_neighbour(older, 2, from, own)
  if not earlier or own.has_data and not earlier.has_data then return end
  local later =
    journal_neighbour(redis.call("ZRANGEBYLEX", KEYS[5], bound, past, "LIMIT", "0", reach), 1, from, own)
  if later and later.had_entry then redis.call("ZREM", KEYS[5], older[1]) end
end
return journal_thin
end)()
    thin(from, past, number - args_journal_lines)
  end
end
local function requests_new_score()
  if not requests_expires_at then
    requests_expires_at = string.format("%d", math.floor(clock_now_us() / 1000) + args_request_ttl_ms)
  end
  return requests_expires_at
end
local function conditions_record_version(ranking, id, wanted)
  if true and wanted.version then redis.call("HSET", ranking.versions, id, wanted.version) end
end
local function row_write(ranking, id, given, refusal, program, stamp, request, data, wanted)
  local old, used = redis.call("ZSCORE", ranking.ranks, id), nil
  if true and not old and refusal ~= ("b") then old = redis.call("HGET", ranking.unqualified, id) end
  if true and request and requests_is_remembered(redis.call("ZSCORE", KEYS[2], request)) then
    refusal = ("d")
  end
  do used = conditions_attempts_used(ranking, id, wanted) end
  if true and not refusal then
    refusal = conditions_refusal(ranking, id, old, wanted, used)
    if true and refusal and old and conditions_repeats_version(ranking, id, wanted) then
      idleness_touch(ranking, id)
    end
  end
  if true and refusal then refusal = ("a") .. used .. ":" .. refusal end
  if refusal then return refusal .. (old or ""), old end
  local key, outcome = row_next_key(old, given, program, stamp, id)
  if not key then return ("o") .. outcome, false end
  local has_changed, old_data = key ~= old, nil
  if has_changed then entries_move(ranking, id, old, key) end
  if true and has_changed then journal_add(ranking, id, ("w"), old, key, old_data, request) end
  if true and request then redis.call("ZADD", KEYS[2], requests_new_score(), request) end
  do conditions_record_version(ranking, id, wanted) end
  do idleness_touch(ranking, id) end
  local letter = has_changed and ("u") or ("n")
  if true and wanted.max_attempts then
    letter = ("a") .. string.format("%d:", redis.call("HINCRBY", ranking.attempts, id, "1")) .. letter
  end
  return key == given and letter or letter .. key, key, true
end
local function requests_tidy(most)
  if not requests_expires_at then return end
  do
    local now_ms = string.format("%d", math.floor(clock_now_us() / 1000))
    local expired = math.min(redis.call("ZCOUNT", KEYS[2], "-inf", now_ms), most)
    if expired > 0 then redis.call("ZREMRANGEBYRANK", KEYS[2], 0, expired - 1) end
    redis.call("PEXPIRE", KEYS[2], string.format("%d", args_request_ttl_ms + 1))
  end
  requests_expires_at = nil
end
local function upkeep_after_write(ranking, row_count, has_entries, later_ms)
  local most = 2 * row_count + 5
  do requests_tidy(most) end
  local is_listed = false
  do
    return false
  end
end
local is_let_through, period_refusal, is_banned = gate_check(args_epoch, args_closed_field, "ban:" .. args_id)
if is_let_through then
local ranking, refusal = { ranks = KEYS[7], unqualified = KEYS[8], attempts = KEYS[9], versions = KEYS[10], written = KEYS[11], hidden = KEYS[12], name = KEYS[12]:sub(#KEYS[1] + 3) }, period_refusal or is_banned and ("b")
local reply
local key, oldest = false, false
local wanted = true and args_conditions
do
  local program, stamp = false, false
  local request, data = true and args_request, false
  reply, key = row_write(ranking, args_id, args_key, refusal, program, stamp, request, data, wanted)
end
if true and not period_refusal then
  oldest = upkeep_after_write(ranking, 1, key ~= false)
end
if oldest or false then reply = { oldest or "", reply } end
return reply
end
return false
