-- Fixes the next groups of a period in one partition. From the first call on, the period seats nobody.
--
-- args   epoch, period, shard, and fixer, which names the caller
-- reply  nil if the definition is outdated; else 1 if all are fixed and 0 if not, and the fixer of the call before
local args = require("args")
local keys = require("keys")
local league = require("league")
local linker = require("linker")

linker.write()
local found = redis.call("HMGET", keys.groups, "count", "fixed_through", "fixer")
local count, through, allowance = tonumber(found[1]) or 0, tonumber(found[2]) or 0, 384
while through < count and allowance > 0 do
  allowance = allowance - league.fix(args.period, string.format("%d", through * league.rules().shards + args.shard + 1))
  through = through + 1
end
if count > 0 then
  redis.call("HSET", keys.groups, "fixed_through", string.format("%d", through), "fixer", args.fixer)
end
if through == count then redis.call("HDEL", keys.league_unfixed, args.period) end
return { through == count and 1 or 0, found[3] or "" }
