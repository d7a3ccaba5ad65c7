-- Composed from write_many.lua for {} and [Combines, Adds, InLoad, HasMarks, HasRequests, CountsSteps].
-- KEYS: state, requests, periods, ranks
local args_epoch, args_closed_field, args_runs, args_finished_mark, args_marks_period, args_marks_ttl_ms, args_steps_field = cmsgpack.unpack(ARGV[1])
local requests_finished = nil
local requests_expires_at = nil
local function gate_check(epoch, closed_field, ban_field)
  do
    local state = redis.call("HMGET", KEYS[1], "open", closed_field, ban_field)
    return state[1] == epoch, state[2] and ("c") or false, state[3]
  end
end
local function layout_find_all(ranking, ids) return redis.call("ZMSCORE", ranking.ranks, unpack(ids)) end
local function requests_is_remembered(score)
  do
    if requests_finished == nil then requests_finished = redis.call("ZSCORE", KEYS[2], args_finished_mark) end
    return score or requests_finished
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
local function requests_new_score()
  do
    requests_expires_at = "0"
  end
  return requests_expires_at
end
local function rows_report(results, number, result)
  local count = #results
  results[count + 1], results[count + 2] = number, result
end
local function layout_place_all(ranking, ids, olds, news)
  local scores, count = {}, 0
  for at = 1, #ids do
    local new = news[at]
    if new and new ~= olds[at] then
      scores[count + 1] = new
      scores[count + 2] = ids[at]
      count = count + 2
    end
  end
  if count > 0 then redis.call("ZADD", ranking.ranks, unpack(scores)) end
end
local function rows_write(ranking, run, refusals, results, before)
  local ids, givens = run.ids, run.keys
  local programs, own_stamps = run.programs or {}, run.stamps or {}
  local olds, seen, old_data = {}, {}, {}
  do olds = layout_find_all(ranking, ids) end
  do seen = redis.call("ZMSCORE", KEYS[2], unpack(run.requests)) end
  local news, new_data, new_requests, first_result = {}, {}, {}, #results
  for at = 1, #ids do
    local old, refusal = olds[at], refusals[at]
    if true and (seen[at] or true) and requests_is_remembered(seen[at]) then
      refusal = ("d")
    end
    local key, outcome
    if not refusal then
      key, outcome = row_next_key(old, givens[at], programs[at], own_stamps[at])
    end
    if key then
      news[at] = key
      if true and run.requests[at] ~= "" then
        local count = #new_requests
        new_requests[count + 1] = requests_expires_at or requests_new_score()
        new_requests[count + 2] = run.requests[at]
      end
    else
      local result = refusal and refusal .. (old or "") or ("o") .. outcome
      do
        rows_report(results, before + at, result)
      end
    end
  end
  layout_place_all(ranking, ids, olds, news)
  if true and #new_requests > 0 then redis.call("ZADD", KEYS[2], unpack(new_requests)) end
end
local function gate_find_bans(ids)
  local fields = {}
  for at = 1, #ids do
    fields[at] = "ban:" .. ids[at]
  end
  return redis.call("HMGET", KEYS[1], unpack(fields))
end
local function rows_refusals(ids, period_refusal, has_had_bans)
  local refusals = {}
  if period_refusal then
    for at = 1, #ids do
      refusals[at] = period_refusal
    end
  elseif has_had_bans then
    local bans = gate_find_bans(ids)
    for at = 1, #ids do
      if bans[at] then refusals[at] = ("b") end
    end
  end
  return refusals
end
local function requests_tidy(most)
  if not requests_expires_at then return end
  do
    redis.call("HINCRBY", KEYS[1], "ledger_changes", "1")
    redis.call("ZADD", KEYS[3], "NX", "0", args_marks_period)
    if args_marks_ttl_ms then redis.call("PEXPIRE", KEYS[2], args_marks_ttl_ms) end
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
local is_let_through, period_refusal, has_had_bans = gate_check(args_epoch, args_closed_field, "bans")
do
  local reply = is_let_through and (function()
local ranking, done = { ranks = KEYS[4] }, 0
local reply = { "" }
do
  for _, run in ipairs(args_runs) do
    do
      rows_write(ranking, run, rows_refusals(run.ids, period_refusal, has_had_bans), reply, done)
    end
    done = done + #run.ids
  end
end
if true and not period_refusal then reply[1] = upkeep_after_write(ranking, done, false) or "" end
return reply
 end)()
  if true and is_let_through then redis.call("HINCRBY", KEYS[1], args_steps_field, "1") end
  return reply
end
return false
