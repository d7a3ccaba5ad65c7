-- Finds players. ARGV: shape, what else to fetch, ids. The reply has a list each of their keys, their indexes, the
-- ranks above them if ranks are shared, and their data or the number of entries ranked below them.
--#include shape.lua
if shares_ranks then
  --#include toolkit.lua
end
local keys, indexes, above, extra = call(packed and "ZMSCORE" or "HMGET", FIND_IN, unpack(ARGV, 3)), {}, {}, {}
if ARGV[2] == "data" and call("EXISTS", DATA) == 1 then extra = call("HMGET", DATA, unpack(ARGV, 3)) end
for at = 1, #keys do
  local key, id = keys[at], ARGV[at + 2]
  indexes[at] = key and call(RANK, RANKS, packed and id or key .. id)
  if shares_ranks then above[at] = key and count_better(dense and LEVELS or RANKS, key) end
  if ARGV[2] == "below" and key then
    extra[at] = call("ZCARD", RANKS) - (shares_ranks and count_better(RANKS, key) + count_equal(key) or indexes[at] + 1)
  end
end
return { keys, indexes, above, extra }
