-- Composed from write_one.lua for {"operator":"best","profiles":true,"tiebreak":"earliest"} and [Reports, Combines, Compares, OnlyContests].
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
local function layout_is_better(key, other)
  for at = 1, #key, 8 do
    local high, low = struct.unpack(">I4I4", key, at)
    local other_high, other_low = struct.unpack(">I4I4", other, at)
    if high ~= other_high then return (high > other_high) == true end
    if low ~= other_low then return (low > other_low) == true end
  end
  return false
end
local function clock_now_us()
  if not clock_reading_us then
    local time = redis.call("TIME")
    clock_reading_us = time[1] * 1000000 + time[2]
  end
  return clock_reading_us
end
local function stamps_append(fields, stamp, old, is_combined)
  if not stamp then
    stamp = false or clock_now_us()
    if stamp <= stamps_last then stamp = stamps_last + 1 end
    stamps_last, stamps_has_advanced = stamp, true
  elseif is_combined then
    local stored = struct.unpack(">d", old, #fields + 1)
    stamp = math.max(stamp, true and (9007199254740992) - stored or stored)
  end
  return fields .. struct.pack(">d", true and (9007199254740992) - stamp or stamp)
end
local function row_next_key(old, given, program, stamp, id)
  local key, outcome = given, false
  if true and old and program then
    if not layout_is_better(given, old) then return old, true end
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
do
  stamps_save()
end
if oldest or false then reply = { oldest or "", reply } end
return reply
end
return false
