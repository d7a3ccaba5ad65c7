-- Reads a board's root, after swapping it if asked to. This swap is the commit point of every change of definition.
--
-- args   the expected root, the new one, and whether a ZSET at the name refuses the swap. No root is ""
-- reply  the root, the type of the key at the name, and the time in milliseconds
local args = require("args")
local keys = require("keys")
local kind = require("kind")
local linker = require("linker")

linker.write(true)
local text, at_name = redis.call("GET", keys.root) or "", redis.call("TYPE", keys.name).ok
if kind.swaps and text == args.expected and not (at_name == "zset" and args.refuses_zset) then
  text = args.new
  -- Once a script has tried a write that takes no memory, Redis lets it go on past `maxmemory`. So a full Redis can
  -- still be made room in.
  redis.call("PERSIST", keys.root)
  if text == "" then
    redis.call("DEL", keys.root)
  else
    redis.call("SET", keys.root, text)
  end
  if kind.drops_zset then
    -- RENAME would free the old ZSET while every client waits.
    if at_name == "zset" then
      redis.call("UNLINK", keys.name)
      at_name = "none"
    end
    redis.call("UNLINK", keys.state)
  end
  if kind.moves_zset and redis.call("EXISTS", keys.staged) == 1 then
    redis.call("RENAME", keys.staged, keys.name)
    at_name = "zset"
  end
end
local time = redis.call("TIME")
return { text, at_name, time[1] * 1000 + math.floor(time[2] / 1000) }
