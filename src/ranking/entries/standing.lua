-- Where an entry stands in one partition.
local kind = require("kind")
local layout = require("layout")

local standing = {}

---How many entries have this key's fields.
---@return integer
function standing.count_equal(ranking, key)
  local from, through = layout.bounds(key)
  return redis.call(layout.COUNT, ranking.ranks, from, through)
end

---How many members of the ranks, or of the levels, have better fields.
---@return integer
function standing.count_better(zset, key)
  local _, _, below, above = layout.bounds(key)
  if kind.descending then
    return redis.call(layout.COUNT, zset, above, layout.HIGHEST)
  else
    return redis.call(layout.COUNT, zset, layout.LOWEST, below)
  end
end

---@return integer
function standing.count_no_worse(ranking, key)
  return standing.count_better(ranking.ranks, key) + standing.count_equal(ranking, key)
end

---How many entries are placed before the player.
---@return integer
function standing.index(ranking, id, key) return redis.call(layout.RANK, ranking.ranks, layout.member(id, key)) end

---How many ranks lie above that of the entry at this index.
---@return integer
function standing.ranks_above(ranking, key, index)
  if kind.dense then
    return standing.count_better(ranking.levels, key)
  elseif kind.shares_ranks then
    return standing.count_better(ranking.ranks, key)
  else
    return index
  end
end

---`ranks_above` in a league's group that is fixed, where a ban shifts no rank.
---@return integer? ranks nil until the group is fixed
function standing.fixed_ranks_above(ranking, id)
  local result = redis.call("HGET", ranking.result, id)
  return result and result:match("%d+") - 1 or nil
end

return standing
