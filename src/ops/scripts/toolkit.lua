-- The functions that `shape.lua` declares. They work on the ranking whose keys are in RANKS and its fellows.

-- Bounds, as ZCOUNT or ZLEXCOUNT takes them, of the entries with this key's fields: from, through, below, above.
local function bounds(key)
  if packed then return key, key, "(" .. key, "(" .. key end
  -- Longer than any stamp and id, so it sorts after every member with these fields.
  local fields, past = key:sub(1, field_bytes), "(" .. key:sub(1, field_bytes) .. string.rep("\255", 265)
  return "[" .. fields, past, "(" .. fields, past
end

local COUNT = packed and "ZCOUNT" or "ZLEXCOUNT"

function count_equal(key)
  local from, through = bounds(key)
  return call(COUNT, RANKS, from, through)
end

function count_better(zset, key)
  local _, _, below, above = bounds(key)
  if descending then return call(COUNT, zset, above, packed and "+inf" or "+") end
  return call(COUNT, zset, packed and "-inf" or "-", below)
end

-- How many entries are placed before the player, and how many ranks lie above theirs.
function standing(key, id)
  local index = call(RANK, RANKS, packed and id or key .. id)
  return index, shares_ranks and count_better(dense and LEVELS or RANKS, key) or index
end

-- A dense board also keeps its distinct values, in a ZSET of the same layout.
local function level(key) return packed and struct.pack(">d", key + 0) or key:sub(1, field_bytes) end

function add_level(key)
  if dense then call("ZADD", LEVELS, packed and key or "0", level(key)) end
end

function forget_level(key)
  if dense and count_equal(key) == 0 then call("ZREM", LEVELS, level(key)) end
end

function displace(key, id)
  call("ZREM", RANKS, packed and id or key .. id)
  if not packed then call("HDEL", POSITIONS, id) end
  forget_level(key)
end

-- Removes the entry, hidden or not, with its data. Returns 1 if there was one.
function remove(id)
  local key = call(FIND, FIND_IN, id)
  if key then displace(key, id) end
  call("HDEL", DATA, id)
  return math.max(call("HDEL", HIDDEN, id), key and 1 or 0)
end
