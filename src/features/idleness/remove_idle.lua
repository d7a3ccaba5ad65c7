-- Removes the idle entries of some rankings of one period, as far as its allowance goes.
--
-- reply  how many were removed, or nil if the definition is outdated
local args = require("args")
local entries = require("entries")
local gate = require("gate")
local index = require("index")
local journal = require("journal")
local keys = require("keys")
local kind = require("kind")
local linker = require("linker")
local maxmemory = require("maxmemory")

local is_closed = linker.write(gate.read(args.closed_field))

maxmemory.allow_writes()
local removed, allowance = 0, args.allowance
for nth = 1, args.ranking_count do
  local ranking = keys.ranking(nth)
  local idle = redis.call("ZRANGEBYSCORE", ranking.written, "-inf", args.written_by_ms, "LIMIT", "0", allowance)
  local is_final = is_closed
  if kind.league and not is_final then is_final = redis.call("EXISTS", ranking.result) == 1 end
  if #idle > 0 then
    redis.call("ZREMRANGEBYRANK", ranking.written, 0, #idle - 1)
    if not is_final then removed = removed + entries.remove_ranked(ranking, idle, journal.IDLE) end
    if kind.qualifies and not is_final then
      for _, id in ipairs(idle) do
        local is_short = redis.call("HEXISTS", ranking.unqualified, id) == 1
        if is_short and not gate.find_bans({ id })[1] then
          entries.remove(ranking, id, journal.IDLE)
          removed = removed + 1
        end
      end
    end
    index.remove_if_empty(ranking, ranking.name)
  end
  local oldest_ms = redis.call("ZRANGE", ranking.written, "0", "0", "WITHSCORES")[2]
  if oldest_ms then
    redis.call("ZADD", keys.idle, oldest_ms, ranking.name)
  else
    redis.call("ZREM", keys.idle, ranking.name)
  end
  allowance = allowance - #idle - 1
  if allowance <= 0 then break end
end
return removed
