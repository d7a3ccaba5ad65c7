-- Composed from write_many.lua for {} and [Replaces].
-- KEYS: state, ranks
local args_epoch, args_closed_field, args_scores = cmsgpack.unpack(ARGV[1])
local function gate_check(epoch, closed_field, ban_field)
  do
    local state = redis.call("HMGET", KEYS[1], "open", closed_field, ban_field)
    return state[1] == epoch, state[2] and ("c") or false, state[3]
  end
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
local function row_overwrite(ranking, id, given, refusal)
  if refusal then return refusal .. (redis.call("ZSCORE", ranking.ranks, id) or ""), false end
  return redis.call("ZADD", ranking.ranks, "CH", given, id) == 1 and ("u") or ("n"), given
end
local function rows_overwrite(ranking, scores, period_refusal, has_had_bans, results)
  local refusals = {}
  if period_refusal or has_had_bans then
    local ids = {}
    for at = 1, #scores / 2 do
      ids[at] = scores[2 * at]
    end
    refusals = rows_refusals(ids, period_refusal, has_had_bans)
  end
  if false or next(refusals) then
    for at = 1, #scores / 2 do
      results[at + 1] = row_overwrite(ranking, scores[2 * at], scores[2 * at - 1], refusals[at])
    end
  else
    redis.call("ZADD", ranking.ranks, unpack(scores))
  end
end
local is_let_through, period_refusal, has_had_bans = gate_check(args_epoch, args_closed_field, "bans")
if is_let_through then
local ranking, done = { ranks = KEYS[2] }, 0
local reply = { "" }
do
  rows_overwrite(ranking, args_scores, period_refusal, has_had_bans, reply)
  done = #args_scores / 2
end
return reply
end
return false
