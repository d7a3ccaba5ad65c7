-- Composed from write_one.lua for {"operator":"best","profiles":true,"tiebreak":"earliest"} and [Reports, Combines, Compares].
-- KEYS: state, positions, ranks
local args_epoch, args_closed_field, args_id, args_program, args_stamp, args_key = cmsgpack.unpack(ARGV[1])
local stamps_last = 0
local clock_reading_us = nil
local stamps_has_advanced = false
local function gate_check(epoch, closed_field, ban_field)
  do
    local state = redis.call("HMGET", KEYS[1], "open", closed_field, ban_field, "stamp")
    stamps_last = tonumber(state[4]) or 0
    return state[1] == epoch, state[2] and ("c") or false, state[3]
  end
end
local function layout_fields(key) return true and key:sub(1, -9) or key end
local function operators_judge(operator, comparison, verdict)
  if operator == (1) then return true, verdict end
  if operator == (3) then return comparison > 0, verdict end
  if not verdict or verdict == 0 then verdict = comparison end
  return verdict > 0, verdict
end
local function combine_compare(operand, cell)
  if operand == cell then return 0 end
  local given_high, given_low = struct.unpack(">I4I4", operand)
  local high, low = struct.unpack(">I4I4", cell)
  local is_higher = given_high > high or given_high == high and given_low > low
  return is_higher == true and 1 or -1
end
local function combine_apply(old, program, is_first)
  local before = layout_fields(old)
  local fields, at, has_prevailed, verdict = before, 1, false, nil
  while at <= #program do
    local operator, field, operand, holds, inverted, min, limit
    operator, field, operand, holds, inverted, min, limit, at = struct.unpack(">BBc8BBdd", program, at)
    local stored, cell = before:sub(8 * field - 7, 8 * field), nil
    do
      local replaces
      replaces, verdict = operators_judge(operator, combine_compare(operand, stored), verdict)
      cell = replaces and operand
    end
    if cell then
      fields, has_prevailed = fields:sub(1, 8 * field - 8) .. cell .. fields:sub(8 * field + 1), true
    end
  end
  local has_lost = program ~= "" and not has_prevailed or (verdict or 1) <= 0
  return fields == before and old or fields, has_lost
end
local function clock_now_us()
  if not clock_reading_us then
    local time = redis.call("TIME")
    clock_reading_us = time[1] * 1000000 + time[2]
  end
  return clock_reading_us
end
local function stamps_as_stored(stamp) return true and (9007199254740992) - stamp or stamp end
local function stamps_append(fields, stamp, old, is_combined)
  if not stamp then
    stamp = math.max(false or clock_now_us(), stamps_last + 1)
    stamps_last, stamps_has_advanced = stamp, true
  elseif is_combined then
    stamp = math.max(stamp, stamps_as_stored((struct.unpack(">d", old, #fields + 1))))
  end
  return fields .. struct.pack(">d", stamps_as_stored(stamp))
end
local function row_next_key(old, given, program, stamp, id)
  local key, outcome = given, false
  if true and old and program then
    key, outcome = combine_apply(old, program)
  elseif not given then
    return nil, 0
  end
  if true and key and key ~= old then key = stamps_append(key, stamp, old, old and key ~= given) end
  return key, outcome
end
local function layout_place(ranking, id, old, new)
  redis.call("ZADD", ranking.ranks, "0", new .. id)
  if old then redis.call("ZREM", ranking.ranks, old .. id) end
  redis.call("HSET", ranking.positions, id, new)
end
local function row_write(ranking, id, given, refusal, program, stamp, request, data, wanted)
  local old, used = redis.call("HGET", ranking.positions, id), nil
  if refusal then return refusal .. (old or ""), old end
  local key, outcome = row_next_key(old, given, program, stamp, id)
  if not key then return ("o") .. outcome, false end
  local has_changed, old_data = key ~= old, nil
  if has_changed then layout_place(ranking, id, old, key) end
  local letter = has_changed and ("u") or ("n")
  return key == given and letter or letter .. key, key, true
end
local function stamps_save()
  if stamps_has_advanced then redis.call("HSET", KEYS[1], "stamp", string.format("%d", stamps_last)) end
  stamps_has_advanced = false
end
local function upkeep_after_write(ranking, row_count, has_entries, later_ms)
  local most = 2 * row_count + 5
  do stamps_save() end
  local is_listed = false
  do
    return false
  end
end
local is_let_through, period_refusal, is_banned = gate_check(args_epoch, args_closed_field, "ban:" .. args_id)
if is_let_through then
local ranking, refusal = { positions = KEYS[2], ranks = KEYS[3] }, period_refusal or is_banned and ("b")
local reply
local key, oldest = false, false
local wanted = false
do
  local program, stamp = true and args_program, true and args_stamp
  local request, data = false, false
  reply, key = row_write(ranking, args_id, args_key, refusal, program, stamp, request, data, wanted)
end
if true and not period_refusal then oldest = upkeep_after_write(ranking, 1, key ~= false) end
if oldest or false then reply = { oldest or "", reply } end
return reply
end
return false
