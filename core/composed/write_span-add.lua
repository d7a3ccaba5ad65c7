-- Composed from write_span.lua for {"period":{"every":"day","span":7}} and [Reports, Combines, Adds, Indexed, Expires, ManyPeriods].
-- KEYS: state, rankings, periods, ranks, hidden, data
local args_span, args_epoch, args_closed_field, args_closed_fields, args_rows, args_ttl_ms, args_expires_at_ms, args_ranking, args_later_ms = cmsgpack.unpack(ARGV[1])
local function keys_ranking(nth) return { ranks = KEYS[4 + (nth - 1) * 3], hidden = KEYS[5 + (nth - 1) * 3], data = KEYS[6 + (nth - 1) * 3], name = KEYS[5 + (nth - 1) * 3]:sub(#KEYS[1] + 3) } end
local function entries_find(ranking, id)
  do
    return redis.call("ZSCORE", ranking.ranks, id)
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
local function gate_check(epoch, closed_field, ban_field)
  do
    local state = redis.call("HMGET", KEYS[1], "open", closed_field, ban_field)
    return state[1] == epoch, state[2] and ("c") or false, state[3]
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
local function gate_find_bans(ids)
  local fields = {}
  for at = 1, #ids do
    fields[at] = "ban:" .. ids[at]
  end
  return redis.call("HMGET", KEYS[1], unpack(fields))
end
local function expiry_set(ranking, ttl_ms)
  local digits = string.format("%d", ttl_ms)
  for _, part in ipairs({ "ranks", "hidden", "data" }) do
    redis.call("PEXPIRE", ranking[part], digits)
  end
end
local function expiry_renew(ranking, left_ms, later_ms)
  local ttl_ms = args_ttl_ms
  if args_expires_at_ms then ttl_ms = math.max(ttl_ms, args_expires_at_ms - redis.call("TIME")[1] * 1000) end
  expiry_set(ranking, math.max(ttl_ms + (later_ms or 0), left_ms))
end
local function index_remove_if_empty(ranking, name)
  if redis.call("EXISTS", ranking.ranks, ranking.hidden) > 0 then return false end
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
    local left_ms = redis.call("PTTL", ranking.ranks)
    is_listed = left_ms >= 0 and left_ms >= args_ttl_ms + (later_ms or 0) - 1000 and (true)
    if not is_listed then expiry_renew(ranking, left_ms, later_ms) end
  end
  do
    local name = args_ranking
    do name = ranking.name end
    if not has_entries and index_remove_if_empty(ranking, name) then return false end
    return not is_listed and index_add(name)
  end
end
local function is_refused(own, given)
  return false
end
local function write(periods, rankings, given, refusal)
  local id, changes = given.id, {}
  for at = 2, #periods do
    if refusal or periods[at] > args_span then break end
    local old = entries_find(rankings[at], id)
    local key, outcome = row_next_key(old, given.key, given.program, given.stamp)
    if not key and not is_refused(rankings[1], given) then return ("o") .. outcome end
    changes[at - 1] = { old, key, outcome }
  end
  local write_own = row_write
  local result, _, has_counted = write_own(
    rankings[1],
    id,
    given.key,
    refusal,
    given.program,
    given.stamp,
    given.request,
    given.data,
    given.conditions
  )
  for at = 1, has_counted and #changes or 0 do
    local later, old, key, has_lost = rankings[at + 1], unpack(changes[at])
    if key ~= old then redis.call("ZADD", later.ranks, key, id) end
    local old_data
  end
  return result, has_counted
end
local is_let_through, period_refusal, has_had_bans = gate_check(args_epoch, args_closed_field, "bans")
if is_let_through then
local periods, rankings = spans_open_periods(), {}
for at, nth in ipairs(periods) do
  rankings[at] = keys_ranking(nth)
end
local reply = { "" }
local all_have_entries = false
for at, given in ipairs(args_rows) do
  do
    local is_banned = has_had_bans and gate_find_bans({ given.id })[1]
    local has_counted
    reply[at + 1], has_counted = write(periods, rankings, given, period_refusal or is_banned and ("b"))
    all_have_entries = all_have_entries or has_counted and true
  end
end
for at = 1, period_refusal and 0 or #periods do
  local has_entries = all_have_entries and periods[at] <= args_span
  reply[1] = upkeep_after_write(rankings[at], #args_rows, has_entries, args_later_ms[periods[at]]) or reply[1]
end
return reply
end
return false
