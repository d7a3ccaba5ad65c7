-- Forgets a partition's oldest journal lines, as far as its allowance goes.
--
-- reply  nil if the definition is outdated; else how many lines have gone, and 1 if more may be due
local args = require("args")
local gate = require("gate")
local journal = require("journal")
local keys = require("keys")
local linker = require("linker")
local maxmemory = require("maxmemory")

local complete_from = linker.write(gate.read("journal_from"))
maxmemory.allow_writes()
local kept_from = string.format("%d", args.kept_from_ms)
if not complete_from or complete_from + 0 < args.kept_from_ms then
  redis.call("HSET", keys.state, "journal_from", kept_from)
end

local removed, allowance = 0, args.allowance
for _, id in ipairs(redis.call("ZRANGEBYSCORE", keys.journaled, "-inf", "(" .. kept_from, "LIMIT", "0", allowance)) do
  local from, past = journal.bounds(id)
  while allowance > 0 do
    allowance = allowance - 1
    local line = redis.call("ZRANGEBYLEX", keys.journal, from, past, "LIMIT", "0", "1")[1]
    local at_ms = line and struct.unpack(">d", line, #from + 8)
    if not line then
      redis.call("ZREM", keys.journaled, id)
      break
    elseif at_ms >= args.kept_from_ms then
      redis.call("ZADD", keys.journaled, string.format("%d", at_ms), id)
      break
    end
    removed = removed + redis.call("ZREM", keys.journal, line)
  end
end
return { removed, allowance == 0 and 1 or 0 }
