-- While `alter_board` copies a board, each script notes in the partition's `changed` what it has written, so that the
-- copy can catch up. The linker sends all of such a script's commands through `change_log.call`.
--
-- A member is the key's name within the partition, after its length in two bytes. Then comes `=` and a field,
-- unless the whole key has gone.
local keys = require("keys")
local kind = require("kind")

local change_log = {}

change_log.stem = keys.changed:sub(1, -#"changed" - 1)
-- Their fields are not copied, and some have new ones with every write. On a wide board, `positions` has the ids.
change_log.unnoted = { levels = 1, team_ranks = 1, team_levels = 1, replays = 1, saved = 1, ranks = not kind.packed }

---@return string
function change_log.name_of(key)
  local length = #change_log.stem
  -- The one key without the stem is the ZSET at the board's name.
  return key:sub(1, length) == change_log.stem and key:sub(length + 1) or "ranks:total:"
end

---Notes the fields that are `words[first]`, `words[first + step]` and so on, up to `words[last]`.
function change_log.note_fields(key, words, first, last, step)
  local name = change_log.name_of(key)
  if change_log.unnoted[name:match("^[^:]*")] then return end
  local prefix, members = struct.pack(">Hc0c1", #name, name, "="), {}
  for at = first, last, step do
    members[#members + 1] = prefix .. words[at]
  end
  if #members > 0 then redis.call("SADD", keys.changed, unpack(members)) end
end

function change_log.call(...)
  local words = { ... }
  local command, key = words[1], words[2]
  local in_range = command == "ZREMRANGEBYLEX" and redis.call("ZRANGEBYLEX", key, words[3], words[4])
  local reply = redis.call(...)
  if command == "HSET" or command == "HSETNX" or command == "HINCRBY" then
    change_log.note_fields(key, words, 3, #words, 2)
  elseif command == "ZADD" then
    change_log.note_fields(key, words, #words, 4, -2)
  elseif (command == "HDEL" or command == "ZREM") and reply > 0 then
    change_log.note_fields(key, words, 3, #words, 1)
  elseif in_range then
    change_log.note_fields(key, in_range, 1, #in_range, 1)
  elseif command == "UNLINK" and reply > 0 then
    for at = 2, #words do
      local name = change_log.name_of(words[at])
      redis.call("SADD", keys.changed, struct.pack(">Hc0", #name, name))
    end
  end
  return reply
end

return change_log
