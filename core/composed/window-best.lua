-- Composed from window.lua for {"operator":"best","profiles":true,"tiebreak":"earliest"} and [HasData].
-- KEYS: profiles, ranks, positions, data
local args_limit, args_cap, args_anchor, args_index, args_id, args_key_bytes = cmsgpack.unpack(ARGV[1])
local function layout_member(id, key) return key .. id end
local function standing_index(ranking, id, key) return redis.call((true and "ZREVRANK" or "ZRANK"), ranking.ranks, layout_member(id, key)) end
local function listing_find(ranking)
  local limit, total = args_limit, redis.call("ZCARD", ranking.ranks)
  if args_cap then total = math.min(total, args_cap) end
  local first
  if args_anchor == "index" then
    first = math.min(args_index, total)
  else
    local key = false or redis.call("HGET", ranking.positions, args_id)
    local own = key and standing_index(ranking, args_id, key) or total
    first = own >= total and total or math.max(0, math.min(own - math.floor(limit / 2), total - limit))
  end
  return first, math.min(limit, total - first)
end
local function layout_range(ranking, from, to) return redis.call((true and "ZREVRANGE" or "ZRANGE"), ranking.ranks, from, to) end
local function layout_listed(range, nth) return range[nth]:sub(args_key_bytes + 1), range[nth]:sub(1, args_key_bytes) end
local function listing_fetch(hash, ids, texts)
  local bytes, fetched = 0, #texts
  for at, text in ipairs(redis.call("HMGET", hash, unpack(ids))) do
    texts[fetched + at] = text
    bytes = bytes + #(text or "")
  end
  return bytes
end
local function listing_read(ranking, first, count, wants_data)
  if count <= 0 then return { first, first, {}, {} } end
  local range, data, profiles = layout_range(ranking, first, first + count - 1), {}, {}
  local has_data = wants_data and redis.call("EXISTS", ranking.data) == 1
  local bytes, fetched = 0, 0
  while (has_data or true and wants_data) and fetched < count and bytes < 1048576 do
    local ids = {}
    for nth = fetched + 1, math.min(fetched + 128, count) do
      ids[nth - fetched] = layout_listed(range, nth)
    end
    if has_data then bytes = bytes + listing_fetch(ranking.data, ids, data) end
    do bytes = bytes + listing_fetch(KEYS[1], ids, profiles) end
    fetched = fetched + #ids
  end
  local above = first
  return { first, above, range, data, true and profiles or nil }
end
local ranking = { ranks = KEYS[2], positions = KEYS[3], data = KEYS[4] }
local first, count = listing_find(ranking)
return listing_read(ranking, first, count, true)
