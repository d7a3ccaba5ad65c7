-- The packed layout: a key is a score's text, and a cell is one field's part of it, as a number.
local PACKED, ROW_WIDTH = true, 2

local function find(id) return call('ZSCORE', RANKS, id) end
local function member(_, id) return id end
local function level(key) return tonumber(key) end
local function store(key, id) call('ZADD', RANKS, key, id) end
local function unstore(_, id) call('ZREM', RANKS, id) end
local function rows(first, last) return call(RANGE, RANKS, first, last, 'WITHSCORES') end
local function row_at(list, index) return list[index + 1], list[index] end
local function count_equal(key) return call('ZCOUNT', RANKS, key, key) end
local function add_level(key) call('ZADD', LEVELS, key, struct.pack('>d', tonumber(key) + 0)) end
local function remove_level(key) call('ZREMRANGEBYSCORE', LEVELS, key, key) end

local function count_better(zset, key)
  if descending then return call('ZCOUNT', zset, '(' .. key, '+inf') end
  return call('ZCOUNT', zset, '-inf', '(' .. key)
end

