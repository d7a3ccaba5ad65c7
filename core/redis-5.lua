-- Goes before each script on Redis 5.0 and 6.0, and stands in for what came with 6.2.

-- Scripts write after TIME, which a server with `lua-replicate-commands no` would refuse halfway.
if redis.replicate_commands then redis.replicate_commands() end

local call = redis.call
local stand_ins = {}

local function for_each(command, key, members)
  local replies = {}
  for at, member in ipairs(members) do
    replies[at] = call(command, key, member)
  end
  return replies
end

function stand_ins.ZMSCORE(key, ...) return for_each("ZSCORE", key, { ... }) end

function stand_ins.SMISMEMBER(key, ...) return for_each("SISMEMBER", key, { ... }) end

---With values. A scan takes any number as its cursor.
function stand_ins.HRANDFIELD(key, count) return call("HSCAN", key, call("TIME")[2], "COUNT", count)[2] end

---With GT or LT, it does not say how many members are new.
function stand_ins.ZADD(key, option, ...)
  if option ~= "GT" and option ~= "LT" then return call("ZADD", key, option, ...) end
  local words = { ... }
  for at = 1, #words, 2 do
    local old, new = tonumber(call("ZSCORE", key, words[at + 1])), tonumber(words[at])
    if not old or new ~= old and (new > old) == (option == "GT") then call("ZADD", key, words[at], words[at + 1]) end
  end
end

local redis = { -- luacheck: ignore 211
  sha1hex = redis.sha1hex,
  call = function(command, ...)
    if stand_ins[command] then return stand_ins[command](...) end
    return call(command, ...)
  end,
}
