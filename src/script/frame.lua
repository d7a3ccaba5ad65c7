-- What the linker puts around every script that declares `linker.write`. The reply is nil unless the guard lets it
-- through, which by default it does if the partition is open under the caller's epoch. During a rebuild, all the
-- commands of such a script also go through the change log.
local args = require("args")
local keys = require("keys")
local kind = require("kind")
local linker = require("linker")
local replay = require("replay")

-- This comes before the guard, so that not even a rebuild in between can make a write count twice.
if kind.replayable and replay.has_run() then return replay.earlier_reply() end
local is_let_through = linker.guard(redis.call("HGET", keys.state, "open") == args.epoch)
if kind.replayable or kind.counts_steps then
  local reply = is_let_through and (function() linker.body() end)()
  if kind.counts_steps and is_let_through then redis.call("HINCRBY", keys.state, args.steps_field, "1") end
  if kind.replayable then replay.record(reply) end
  return reply
elseif is_let_through then
  linker.body()
end
return false
