-- The wide layout: a key is the bytes before the id in a ZSET member, and a cell is eight of them.
local PACKED, ROW_WIDTH = false, 1
local key_bytes = stamp_sign == 0 and field_bytes or field_bytes + 8

local function find(id) return call('HGET', POSITIONS, id) end
local function member(key, id) return key .. id end
local function level(key) return key:sub(1, field_bytes) end
local function rows(first, last) return call(RANGE, RANKS, first, last) end
local function row_at(list, index) return list[index]:sub(1, key_bytes), list[index]:sub(key_bytes + 1) end
local function add_level(key) call('ZADD', LEVELS, '0', level(key)) end
local function remove_level(key) call('ZREM', LEVELS, level(key)) end

-- Adding comes first, so that the ZSET is never empty in between and keeps its expiry.
local function store(key, id, old)
  call('ZADD', RANKS, '0', key .. id)
  if old then call('ZREM', RANKS, old .. id) end
  call('HSET', POSITIONS, id, key)
end

local function unstore(key, id)
  call('ZREM', RANKS, key .. id)
  call('HDEL', POSITIONS, id)
end

-- Longer than any stamp and id, so it sorts after every member with these fields.
local function past_level(key) return '(' .. level(key) .. string.rep('\255', 265) end
local function count_equal(key) return call('ZLEXCOUNT', RANKS, '[' .. level(key), past_level(key)) end

local function count_better(zset, key)
  if descending then return call('ZLEXCOUNT', zset, past_level(key), '+') end
  return call('ZLEXCOUNT', zset, '-', '(' .. level(key))
end

