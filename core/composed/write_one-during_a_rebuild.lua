-- Composed from write_one.lua for {} and [Reports, Replaces, LogsChanges].
-- KEYS: changed, state, ranks
local args_epoch, args_closed_field, args_id, args_key = cmsgpack.unpack(ARGV[1])
local change_log_stem = KEYS[1]:sub(1, -#"changed" - 1)
local change_log_unnoted = { levels = 1, team_ranks = 1, team_levels = 1, replays = 1, saved = 1, ranks = false }
local function change_log_name_of(key)
  local length = #change_log_stem
  return key:sub(1, length) == change_log_stem and key:sub(length + 1) or "ranks:total:"
end
local function change_log_note_fields(key, words, first, last, step)
  local name = change_log_name_of(key)
  if change_log_unnoted[name:match("^[^:]*")] then return end
  local prefix, members = struct.pack(">Hc0c1", #name, name, "="), {}
  for at = first, last, step do
    members[#members + 1] = prefix .. words[at]
  end
  if #members > 0 then redis.call("SADD", KEYS[1], unpack(members)) end
end
local function change_log_call(...)
  local words = { ... }
  local command, key = words[1], words[2]
  local in_range = command == "ZREMRANGEBYLEX" and redis.call("ZRANGEBYLEX", key, words[3], words[4])
  local reply = redis.call(...)
  if command == "HSET" or command == "HSETNX" or command == "HINCRBY" then
    change_log_note_fields(key, words, 3, #words, 2)
  elseif command == "ZADD" then
    change_log_note_fields(key, words, #words, 4, -2)
  elseif (command == "HDEL" or command == "ZREM") and reply > 0 then
    change_log_note_fields(key, words, 3, #words, 1)
  elseif in_range then
    change_log_note_fields(key, in_range, 1, #in_range, 1)
  elseif command == "UNLINK" and reply > 0 then
    for at = 2, #words do
      local name = change_log_name_of(words[at])
      redis.call("SADD", KEYS[1], struct.pack(">Hc0", #name, name))
    end
  end
  return reply
end
local function gate_check(epoch, closed_field, ban_field)
  do
    local state = change_log_call("HMGET", KEYS[2], "open", closed_field, ban_field)
    return state[1] == epoch, state[2] and ("c") or false, state[3]
  end
end
local function row_overwrite(ranking, id, given, refusal)
  if refusal then return refusal .. (change_log_call("ZSCORE", ranking.ranks, id) or ""), false end
  return change_log_call("ZADD", ranking.ranks, "CH", given, id) == 1 and ("u") or ("n"), given
end
local is_let_through, period_refusal, is_banned = gate_check(args_epoch, args_closed_field, "ban:" .. args_id)
if is_let_through then
local ranking, refusal = { ranks = KEYS[3] }, period_refusal or is_banned and ("b")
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
