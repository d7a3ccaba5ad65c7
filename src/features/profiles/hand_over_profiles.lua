-- Adds a board's own profiles to its realm's. The realm's keys win, and a key that finds no room is left out.
--
-- args   epoch, most_bytes, the ids with their profiles, and the count of handovers before those were read
-- reply  nil if the realm has no state; else 1, or 0 if the count has changed
local args = require("args")
local gate = require("gate")
local keys = require("keys")
local linker = require("linker")

local function combine(shared, own)
  local lines, has_key, bytes = {}, {}, 1
  for line, name in (shared .. own):gmatch("(\n([^\t]*)\t[^\n]*\n)") do
    if not has_key[name] and bytes + #line - 2 <= args.most_bytes then
      lines[#lines + 1], has_key[name], bytes = line, true, bytes + #line - 2
    end
  end
  return "{" .. table.concat(lines, ",") .. "}"
end

local handovers = linker.write(gate.read("handovers"))
if handovers ~= args.handovers then return 0 end
for at, shared in ipairs(redis.call("HMGET", keys.profiles, unpack(args.ids))) do
  redis.call("HSET", keys.profiles, args.ids[at], shared and combine(shared, args.profiles[at]) or args.profiles[at])
end
redis.call("HINCRBY", keys.state, "handovers", "1")
redis.call("HINCRBY", keys.state, "changes", "1")
return 1
