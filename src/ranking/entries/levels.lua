-- A dense board also keeps its distinct values, in a ZSET of the same layout.
local layout = require("layout")
local standing = require("standing")

local levels = {}

---Call when the ranks have changed. Adding comes first, so that the ZSET keeps its expiry.
function levels.follow(ranking, old, new)
  if new then redis.call("ZADD", ranking.levels, layout.level(new)) end
  if old and standing.count_equal(ranking, old) == 0 then
    local _, member = layout.level(old)
    redis.call("ZREM", ranking.levels, member)
  end
end

return levels
