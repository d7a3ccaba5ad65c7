-- Composed from window.lua for {} and [HasData].
-- KEYS: ranks, data
local args_limit, args_cap, args_anchor, args_index, args_id = cmsgpack.unpack(ARGV[1])
local function layout_member(id, _key) return id end
local function standing_index(ranking, id, key) return redis.call((true and "ZREVRANK" or "ZRANK"), ranking.ranks, layout_member(id, key)) end
local function listing_find(ranking)
  local limit, total = args_limit, redis.call("ZCARD", ranking.ranks)
  if args_cap then total = math.min(total, args_cap) end
  local first
  if args_anchor == "index" then
    first = math.min(args_index, total)
  else
    local key = true
    local own = key and standing_index(ranking, args_id, key) or total
    first = own >= total and total or math.max(0, math.min(own - math.floor(limit / 2), total - limit))
  end
  return first, math.min(limit, total - first)
end
local function layout_range(ranking, from, to) return redis.call((true and "ZREVRANGE" or "ZRANGE"), ranking.ranks, from, to, "WITHSCORES") end
local function layout_listed(range, nth) return range[2 * nth - 1], range[2 * nth] end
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
  while (has_data or false) and fetched < count and bytes < 1048576 do
    local ids = {}
    for nth = fetched + 1, math.min(fetched + 128, count) do
      ids[nth - fetched] = layout_listed(range, nth)
    end
    if has_data then bytes = bytes + listing_fetch(ranking.data, ids, data) end
    fetched = fetched + #ids
  end
  local above = first
  return { first, above, range, data, false or nil }
end
local ranking = { ranks = KEYS[1], data = KEYS[2] }
local first, count = listing_find(ranking)
return listing_read(ranking, first, count, true)
