-- Composed from write_one.lua for {} and [Reports, Replaces].
-- KEYS: state, ranks
local args_epoch, args_closed_field, args_id, args_key = cmsgpack.unpack(ARGV[1])
local function gate_check(epoch, closed_field, ban_field)
  do
    local state = redis.call("HMGET", KEYS[1], "open", closed_field, ban_field)
    return state[1] == epoch, state[2] and ("c") or false, state[3]
  end
end
local function row_overwrite(ranking, id, given, refusal)
  if refusal then return refusal .. (redis.call("ZSCORE", ranking.ranks, id) or ""), false end
  return redis.call("ZADD", ranking.ranks, "CH", given, id) == 1 and ("u") or ("n"), given
end
local is_let_through, period_refusal, is_banned = gate_check(args_epoch, args_closed_field, "ban:" .. args_id)
if is_let_through then
local ranking, refusal = { ranks = KEYS[2] }, period_refusal or is_banned and ("b")
local reply
local key, oldest = false, false
local wanted = false
do
  reply, key = row_overwrite(ranking, args_id, args_key, refusal)
end
if oldest or false then reply = { oldest or "", reply } end
return reply
end
return false
