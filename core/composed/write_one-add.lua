-- Composed from write_one.lua for {} and [Reports, Combines, Adds, OnlySums].
-- KEYS: state, ranks
local args_epoch, args_closed_field, args_id, args_program, args_key = cmsgpack.unpack(ARGV[1])
local function gate_check(epoch, closed_field, ban_field)
  do
    local state = redis.call("HMGET", KEYS[1], "open", closed_field, ban_field)
    return state[1] == epoch, state[2] and ("c") or false, state[3]
  end
end
local function combine_sum(old, program)
  local score = old + 0
  local amount, min, limit, at = struct.unpack(">ddd", program)
  if score < min or score >= limit then return nil, 1 end
  for step = at, #program, 25 do
    local field, modulus, field_min, field_limit = struct.unpack(">Bddd", program, step)
    local remainder = score % modulus
    if remainder < field_min or remainder >= field_limit then return nil, field end
  end
  return amount == 0 and old or string.format("%d", score + amount), false
end
local function row_next_key(old, given, program, stamp, id)
  local key, outcome = given, false
  if true and old and program then
    return combine_sum(old, program)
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
local is_let_through, period_refusal, is_banned = gate_check(args_epoch, args_closed_field, "ban:" .. args_id)
if is_let_through then
local ranking, refusal = { ranks = KEYS[2] }, period_refusal or is_banned and ("b")
local reply
local key, oldest = false, false
local wanted = false
do
  local program, stamp = true and args_program, false
  local request, data = false, false
  reply, key = row_write(ranking, args_id, args_key, refusal, program, stamp, request, data, wanted)
end
if oldest or false then reply = { oldest or "", reply } end
return reply
end
return false
