-- Composed from locate.lua for {"operator":"best","profiles":true,"tiebreak":"earliest"} and [].
-- KEYS: positions, ranks
local args_ids = cmsgpack.unpack(ARGV[1])
local function layout_find_all(ranking, ids) return redis.call("HMGET", ranking.positions, unpack(ids)) end
local function layout_member(id, key) return key .. id end
local function standing_index(ranking, id, key) return redis.call((true and "ZREVRANK" or "ZRANK"), ranking.ranks, layout_member(id, key)) end
local function standing_ranks_above(ranking, key, index)
  do
    return index
  end
end
local ranking, reply = { positions = KEYS[1], ranks = KEYS[2] }, {}
local found, data = layout_find_all(ranking, args_ids), {}
for at, id in ipairs(args_ids) do
  local key, count = found[at], #reply
  reply[count + 1] = key
  if key then
    local before, extra = standing_index(ranking, id, key), data[at] or false
    reply[count + 2] = before
    reply[count + 3] = standing_ranks_above(ranking, key, before)
    reply[count + 4] = extra
  end
end
return reply
