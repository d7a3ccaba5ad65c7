-- Moves entries in and out of a ranking. A dense board also keeps its distinct values.
local function forget_level(key)
  if dense and count_equal(key) == 0 then remove_level(key) end
end

local function place(key, id, old)
  store(key, id, old)
  if dense then add_level(key) end
  if old then forget_level(old) end
end

local function displace(key, id)
  unstore(key, id)
  forget_level(key)
end

-- Removes the entry, hidden or not, with its data. Returns 1 if there was one.
local function remove(id)
  local key = find(id)
  if key then displace(key, id) end
  call('HDEL', DATA, id)
  return math.max(call('HDEL', HIDDEN, id), key and 1 or 0)
end

local function expire_ranking(ttl_ms)
  for _, key in ipairs({ RANKS, POSITIONS, DATA, LEVELS, HIDDEN }) do call('PEXPIRE', key, ttl_ms) end
end

