-- The partition's index, which lists the rankings that hold something, and their periods.
local keys = require("keys")

local index = {}

---@return string|false oldest if the ranking is new to the index, the oldest one that it lists
function index.add(name)
  if redis.call("ZADD", keys.rankings, "NX", "0", name) == 0 then return false end
  redis.call("ZADD", keys.periods, "NX", "0", name:match("^[^:]*"))
  return redis.call("ZRANGE", keys.rankings, "0", "0")[1]
end

---@return boolean was_empty
function index.remove_if_empty(ranking, name)
  if redis.call("EXISTS", keys.contents(ranking)) > 0 then return false end
  redis.call("ZREM", keys.rankings, name)
  return true
end

return index
