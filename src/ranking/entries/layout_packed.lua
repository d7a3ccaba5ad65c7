-- A packed ranking. The member is the player's id, and a player's key is the text of the score.
local args = require("args")
local kind = require("kind")

local layout = {}

layout.RANK = kind.descending and "ZREVRANK" or "ZRANK"
layout.RANGE = kind.descending and "ZREVRANGE" or "ZRANGE"
layout.COUNT = "ZCOUNT"
layout.LOWEST = "-inf"
layout.HIGHEST = "+inf"

---@return string|false key
function layout.find(ranking, id) return redis.call("ZSCORE", ranking.ranks, id) end

---@return (string|false)[] keys
function layout.find_all(ranking, ids) return redis.call("ZMSCORE", ranking.ranks, unpack(ids)) end

---Redis may spell a number otherwise than the caller did.
---@return boolean
function layout.has_fields(key, given) return key + 0 == given + 0 end

---@return boolean
function layout.is_better(key, other) return key + 0 ~= other + 0 and (key + 0 > other + 0) == kind.descending end

---Whether a descending first field is 0.
---@return boolean
function layout.starts_with_zero(key)
  if kind.lone_number then
    return key + 0 == 0
  else
    return key + 0 >= 0 and key + 0 < args.first_unit
  end
end

---@return string
function layout.member(id, _key) return id end

function layout.place(ranking, id, _old, new) redis.call("ZADD", ranking.ranks, new, id) end

---Places those players whose new key is set and is not the old one.
function layout.place_all(ranking, ids, olds, news)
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

function layout.take_out(ranking, id, _key) redis.call("ZREM", ranking.ranks, id) end

function layout.take_out_all(ranking, ids, _keys) redis.call("ZREM", ranking.ranks, unpack(ids)) end

---The bounds of the entries with this key's fields, as COUNT takes them.
---@return string from, string through, string below, string above
function layout.bounds(key) return key, key, "(" .. key, "(" .. key end

---The score and the member that stand for this key's fields among a dense board's levels.
---@return string score, string member
function layout.level(key) return key, struct.pack(">d", key + 0) end

---The entries at these 0-based places, as Redis lists them.
---@return string[]
function layout.range(ranking, from, to) return redis.call(layout.RANGE, ranking.ranks, from, to, "WITHSCORES") end

---@return string[] ids of the entries at these 0-based places
function layout.ids(ranking, from, to) return redis.call(layout.RANGE, ranking.ranks, from, to) end

---@return string id, string key of the nth entry that `range` gave
function layout.listed(range, nth) return range[2 * nth - 1], range[2 * nth] end

---@return string[] ids of some of the entries that `range` gave
function layout.listed_ids(range, from, to)
  local ids = {}
  for nth = from, to do
    ids[nth - from + 1] = range[2 * nth - 1]
  end
  return ids
end

---Whether one id sorts before another. `<` would follow the server's locale.
---@return boolean
function layout.sorts_before(id, other)
  local at = 1
  while id:byte(at) == other:byte(at) do
    at = at + 1
  end
  return (id:byte(at) or -1) < (other:byte(at) or -1)
end

---How many entries come before a place that the player has left, and whether it is theirs after all.
---Redis cannot search one score's members by name, so they are bisected by index.
---@return integer before, boolean is_taken
function layout.seek(ranking, id, key)
  local beyond = "(" .. key
  local low =
    redis.call("ZCOUNT", ranking.ranks, kind.descending and beyond or "-inf", kind.descending and "+inf" or beyond)
  local high = low + redis.call("ZCOUNT", ranking.ranks, key, key)
  while low < high do
    local middle = math.floor((low + high) / 2)
    local other = redis.call(layout.RANGE, ranking.ranks, middle, middle)[1]
    if other == id then return middle, true end
    if layout.sorts_before(other, id) ~= kind.descending then
      low = middle + 1
    else
      high = middle
    end
  end
  return low, false
end

return layout
