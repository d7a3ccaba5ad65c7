-- A wide ranking. Every score is 0, and the member is the player's key and then the id. The key is eight bytes for each
-- field, and eight more for a time tiebreak.
local args = require("args")
local kind = require("kind")

local layout = {}

layout.RANK = kind.descending and "ZREVRANK" or "ZRANK"
layout.RANGE = kind.descending and "ZREVRANGE" or "ZRANGE"
layout.COUNT = "ZLEXCOUNT"
layout.LOWEST = "-"
layout.HIGHEST = "+"

---@return string|false key
function layout.find(ranking, id) return redis.call("HGET", ranking.positions, id) end

---@return (string|false)[] keys
function layout.find_all(ranking, ids) return redis.call("HMGET", ranking.positions, unpack(ids)) end

---The key without its stamp.
---@return string
function layout.fields(key) return kind.stamped and key:sub(1, -9) or key end

---@return boolean
function layout.has_fields(key, given) return (kind.stamped and key:sub(1, -9) or key) == given end

---`<` on strings would follow the server's locale. `other` may be the longer.
---@return boolean
function layout.is_better(key, other)
  for at = 1, #key, 8 do
    local high, low = struct.unpack(">I4I4", key, at)
    local other_high, other_low = struct.unpack(">I4I4", other, at)
    if high ~= other_high then return (high > other_high) == kind.descending end
    if low ~= other_low then return (low > other_low) == kind.descending end
  end
  return false
end

---Whether a descending first field is 0.
---@return boolean
function layout.starts_with_zero(key) return key:sub(1, 8) == "\128\0\0\0\0\0\0\0" end

---@return string
function layout.member(id, key) return key .. id end

---Adding comes first, so that the ZSET is never empty in between and keeps its expiry.
function layout.place(ranking, id, old, new)
  redis.call("ZADD", ranking.ranks, "0", new .. id)
  if old then redis.call("ZREM", ranking.ranks, old .. id) end
  redis.call("HSET", ranking.positions, id, new)
end

---Places those players whose new key is set and is not the old one.
function layout.place_all(ranking, ids, olds, news)
  local added, removed, positions, count = {}, {}, {}, 0
  for at = 1, #ids do
    local id, old, new = ids[at], olds[at], news[at]
    if new and new ~= old then
      added[count + 1], positions[count + 1] = "0", id
      added[count + 2], positions[count + 2] = new .. id, new
      count = count + 2
      if old then removed[#removed + 1] = old .. id end
    end
  end
  if count == 0 then return end
  redis.call("ZADD", ranking.ranks, unpack(added))
  if #removed > 0 then redis.call("ZREM", ranking.ranks, unpack(removed)) end
  redis.call("HSET", ranking.positions, unpack(positions))
end

function layout.take_out(ranking, id, key)
  redis.call("ZREM", ranking.ranks, key .. id)
  redis.call("HDEL", ranking.positions, id)
end

function layout.take_out_all(ranking, ids, found)
  local members = {}
  for at = 1, #ids do
    members[at] = found[at] .. ids[at]
  end
  redis.call("ZREM", ranking.ranks, unpack(members))
  redis.call("HDEL", ranking.positions, unpack(ids))
end

---The bounds of the entries with this key's fields, as COUNT takes them.
---@return string from, string through, string below, string above
function layout.bounds(key)
  local fields = layout.fields(key)
  -- Longer than any stamp and id, so it sorts after every member with these fields.
  local past = "(" .. fields .. string.rep("\255", 265)
  return "[" .. fields, past, "(" .. fields, past
end

---The score and the member that stand for this key's fields among a dense board's levels.
---@return string score, string member
function layout.level(key) return "0", layout.fields(key) end

---The entries at these 0-based places, as Redis lists them.
---@return string[]
function layout.range(ranking, from, to)
  -- Redis would format them as fractions, at three times the cost.
  return redis.call(layout.RANGE, ranking.ranks, string.format("%d", from), string.format("%d", to))
end

---@return string[] ids of the entries at these 0-based places
function layout.ids(ranking, from, to)
  local ids = redis.call(layout.RANGE, ranking.ranks, from, to)
  for at = 1, #ids do
    ids[at] = ids[at]:sub(args.key_bytes + 1)
  end
  return ids
end

---@return string id, string key of the nth entry that `range` gave
function layout.listed(range, nth) return range[nth]:sub(args.key_bytes + 1), range[nth]:sub(1, args.key_bytes) end

---@return string[] ids of some of the entries that `range` gave
function layout.listed_ids(range, from, to)
  local ids, id_at = {}, args.key_bytes + 1
  for nth = from, to do
    ids[nth - from + 1] = range[nth]:sub(id_at)
  end
  return ids
end

---How many entries come before a place that the player has left.
---@return integer before, boolean is_taken
function layout.seek(ranking, id, key)
  local bound = "(" .. key .. id
  local min, max = kind.descending and bound or "-", kind.descending and "+" or bound
  return redis.call("ZLEXCOUNT", ranking.ranks, min, max), false
end

return layout
