-- Changes some keys of a player's profile. `profile_script.rs` describes how one is stored.
--
-- args   epoch, id, replaces, most_bytes, and `changes`: by a key's JSON and a colon, the value's JSON or false
-- reply  nil if the definition is outdated; else 1, or 0 if the profile would be too large
local args = require("args")
local keys = require("keys")
local kind = require("kind")
local linker = require("linker")
local maxmemory = require("maxmemory")

linker.write()
local lines, stored = {}, not args.replaces and redis.call("HGET", keys.profiles, args.id) or ""
for line, name in stored:gmatch("(\n([^\t]*)\t[^\n]*\n)") do
  if args.changes[name] == nil then lines[#lines + 1] = line end
end
for name, value in pairs(args.changes) do
  if value then lines[#lines + 1] = "\n" .. name .. "\t" .. value .. "\n" end
end
local profile = "{" .. table.concat(lines, ",") .. "}"
if #profile - 3 * #lines > args.most_bytes then return 0 end
if #profile < #stored then maxmemory.allow_writes() end
if #lines > 0 then
  redis.call("HSET", keys.profiles, args.id, profile)
else
  redis.call("HDEL", keys.profiles, args.id)
end
if kind.shares_profiles then redis.call("HINCRBY", keys.state, "changes", "1") end
return 1
