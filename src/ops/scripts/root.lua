-- Reads a board's root, after swapping it if asked to. This swap is the commit point of every change of definition.
-- KEYS: the root, the board's name, then the keys to unlink with the ZSET at the name, and perhaps one to move there.
-- ARGV: the expected root, the new one, whether to "keep", "refuse" or "drop" that ZSET, and whether one moves in.
local root, name, staged = KEYS[1], KEYS[2], ARGV[4] == "1" and KEYS[#KEYS]
local text, at_name = redis.call("GET", root) or "", redis.call("TYPE", name).ok
if text == ARGV[1] and not (at_name == "zset" and ARGV[3] == "refuse") then
  text = ARGV[2]
  -- After a deletion Redis takes the write even past `maxmemory`, so a full one can still be made room in.
  redis.call("DEL", root)
  if text ~= "" then redis.call("SET", root, text) end
  -- RENAME would free the old ZSET while every client waits.
  if at_name == "zset" and ARGV[3] == "drop" then redis.call("UNLINK", name) end
  for at = 3, #KEYS - (staged and 1 or 0) do
    redis.call("UNLINK", KEYS[at])
  end
  if staged and redis.call("EXISTS", staged) == 1 then redis.call("RENAME", staged, name) end
end
local time = redis.call("TIME")
return { text, redis.call("TYPE", name).ok, time[1] * 1000 + math.floor(time[2] / 1000) }
