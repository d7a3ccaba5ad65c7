-- Finds players in one ranking of one partition.
--
-- reply  for each player nil, or in turn: the key, how many entries are placed before it, how many ranks lie above
--        its own, and the data, or the data and the profile, or the number of entries ranked below it
local args = require("args")
local keys = require("keys")
local kind = require("kind")
local layout = require("layout")
local standing = require("standing")

local ranking, reply = keys.ranking(1), {}
local found, data = layout.find_all(ranking, args.ids), {}
if kind.has_data and redis.call("EXISTS", ranking.data) == 1 then
  data = redis.call("HMGET", ranking.data, unpack(args.ids))
end

for at, id in ipairs(args.ids) do
  local key, count = found[at], #reply
  reply[count + 1] = key
  if key then
    local before, extra = standing.index(ranking, id, key), data[at] or false
    if kind.counts_below then
      local not_below = before + 1
      if kind.shares_ranks then not_below = standing.count_no_worse(ranking, key) end
      extra = redis.call("ZCARD", ranking.ranks) - not_below
    end
    reply[count + 2] = before
    reply[count + 3] = standing.ranks_above(ranking, key, before)
    if kind.reads_profiles then extra = { extra, redis.call("HGET", keys.profiles, id) } end
    if kind.league then reply[count + 3] = standing.fixed_ranks_above(ranking, id) or reply[count + 3] end
    reply[count + 4] = extra
  end
end
return reply
