-- What Redis holds of a board, read without the library.
local faults = require("spec.support.faults")
local raw = require("spec.support.raw")

local stored = {}

local READS = { hash = { "HGETALL" }, zset = { "ZRANGE", 0, -1, "WITHSCORES" }, set = { "SMEMBERS" } }

-- A key's members, each with its value or score.
function stored.members(server, key)
  local kind, members = raw(server, "TYPE", key), {}
  local listed = raw(server, READS[kind][1], key, (table.unpack or unpack)(READS[kind], 2))
  for at = 1, #listed, kind == "set" and 1 or 2 do
    members[listed[at]] = kind == "set" or listed[at + 1]
  end
  return members, kind
end

function stored.size(server, key)
  return raw(server, ({ hash = "HLEN", zset = "ZCARD", set = "SCARD" })[raw(server, "TYPE", key)], key)
end

-- The board's keys but its root: each with its `server`, its `name` there, its `part`, and a `label` that is the same
-- in every copy of the board.
function stored.keys(servers, name)
  local keys = {}
  for _, key in ipairs(faults.keys(servers)) do
    local own_name, shard, rest = key.name:match("^__slb:{%d+}:%d+:([^:]*):%x+:(%d+):(.*)")
    if key.name == name then
      own_name, shard, rest = name, 0, "ranks:total:"
    end
    if own_name == name then
      keys[#keys + 1] =
        { server = key.server, name = key.name, part = rest:match("^[^:]*"), label = shard .. ":" .. rest }
    end
  end
  return keys
end

-- By label, the members of each key whose part `is_wanted`.
function stored.dump(servers, name, is_wanted)
  local dump = {}
  for _, key in ipairs(stored.keys(servers, name)) do
    if is_wanted(key.part) then dump[key.label] = stored.members(key.server, key.name) end
    -- A restore moves these times on by as long as the backup lay.
    for id, time_ms in pairs(key.part == "written" and dump[key.label] or {}) do
      dump[key.label][id] = math.floor(time_ms / 3600000 + 0.5)
    end
  end
  return dump
end

-- Where two dumps first differ, if they do. They are too large for an assertion to print.
function stored.difference(one, other)
  for _, pair in ipairs({ { one, other, "has lost" }, { other, one, "has gained" } }) do
    for label, members in pairs(pair[1]) do
      for member, value in pairs(members) do
        if (pair[2][label] or {})[member] ~= value then return ("%s %s %q"):format(label, pair[3], member) end
      end
    end
  end
end

return stored
