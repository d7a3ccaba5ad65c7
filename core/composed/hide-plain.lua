-- Composed from hide.lua for {} and [CountsSteps].
-- KEYS: state, rankings, ranks, hidden, data
local args_epoch, args_id, args_expected_ban, args_rankings, args_steps_field = cmsgpack.unpack(ARGV[1])
local function keys_ranking(nth) return { ranks = KEYS[3 + (nth - 1) * 3], hidden = KEYS[4 + (nth - 1) * 3], data = KEYS[5 + (nth - 1) * 3] } end
local function entries_move_hidden(ranking, id, old, new)
  if new then
    redis.call("HSET", ranking.hidden, id, new)
  else
    redis.call("HDEL", ranking.hidden, id)
  end
end
local function gate_read(...)
  local state = redis.call("HMGET", KEYS[1], "open", ...)
  return state[1] == args_epoch, unpack(state, 2)
end
local function expiry_set(ranking, ttl_ms)
  local digits = string.format("%d", ttl_ms)
  for _, part in ipairs({ "ranks", "hidden", "data" }) do
    redis.call("PEXPIRE", ranking[part], digits)
  end
end
local function index_remove_if_empty(ranking, name)
  if redis.call("EXISTS", ranking.ranks, ranking.hidden) > 0 then return false end
  redis.call("ZREM", KEYS[2], name)
  return true
end
local function player_rankings_amend(amend, ban)
  if args_expected_ban and ban ~= args_expected_ban then return (-2) end
  local met = 0
  for nth, name in ipairs(args_rankings) do
    local ranking = keys_ranking(nth)
    local ttl_ms = math.max(redis.call("PTTL", ranking.ranks), redis.call("PTTL", ranking.hidden))
    local is_met = amend(ranking, args_id)
    if is_met then met = met + 1 end
    if is_met and ttl_ms >= 0 then expiry_set(ranking, ttl_ms) end
    if is_met or ttl_ms == -2 then index_remove_if_empty(ranking, name) end
  end
  return met
end
local function hide(ranking, id)
  local key = redis.call("ZSCORE", ranking.ranks, id)
  if not key then return false end
  redis.call("ZREM", ranking.ranks, id)
  entries_move_hidden(ranking, id, redis.call("HGET", ranking.hidden, id), key)
  return true
end
local is_let_through, ban = gate_read("ban:" .. args_id)
do
  local reply = is_let_through and (function()
return player_rankings_amend(hide, ban)
 end)()
  if true and is_let_through then redis.call("HINCRBY", KEYS[1], args_steps_field, "1") end
  return reply
end
return false
