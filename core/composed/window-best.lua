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
    if own >= total then return total, 0 end
    first = own - (limit - limit % 2) / 2
    if first + limit > total then first = total - limit end
    if first < 0 then first = 0 end
  end
  return first, first + limit < total and limit or total - first
end
local function layout_range(ranking, from, to)
  return redis.call((true and "ZREVRANGE" or "ZRANGE"), ranking.ranks, string.format("%d", from), string.format("%d", to))
end
local function layout_listed_ids(range, from, to)
  local ids, id_at = {}, args_key_bytes + 1
  for nth = from, to do
    ids[nth - from + 1] = range[nth]:sub(id_at)
  end
  return ids
end
local function listing_read(ranking, first, count, wants_data)
  if count <= 0 then return { first, first, {}, {} } end
  local range, data, profiles = layout_range(ranking, first, first + count - 1), {}, {}
  local has_data = wants_data and redis.call("EXISTS", ranking.data) == 1
  if has_data or true and wants_data then
    local ids = layout_listed_ids(range, 1, count < (128) and count or (128))
    if has_data then data = redis.call("HMGET", ranking.data, unpack(ids)) end
    do profiles = redis.call("HMGET", KEYS[1], unpack(ids)) end
    if count > (128) then
      local fetch_more = (function()
local function listing_size(texts, from)
  local bytes = 0
  for at = from, #texts do
    bytes = bytes + #(texts[at] or "")
  end
  return bytes
end
local function listing_fetch(hash, ids, texts)
  local fetched = #texts
  for at, text in ipairs(redis.call("HMGET", hash, unpack(ids))) do
    texts[fetched + at] = text
  end
end
local function listing_fetch_more(ranking, range, count, data, profiles)
  local bytes = 0
  for from = (128) + 1, count, (128) do
    bytes = bytes + listing_size(data, from - (128)) + listing_size(profiles, from - (128))
    if bytes >= 1048576 then return end
    local ids = layout_listed_ids(range, from, math.min(from + (128) - 1, count))
    if #data > 0 then listing_fetch(ranking.data, ids, data) end
    do listing_fetch(KEYS[1], ids, profiles) end
  end
end
return listing_fetch_more
end)()
      fetch_more(ranking, range, count, data, profiles)
    end
  end
  local above = first
  return { first, above, range, data, true and profiles or nil }
end
local ranking = { ranks = KEYS[2], positions = KEYS[3], data = KEYS[4] }
local first, count = listing_find(ranking)
return listing_read(ranking, first, count, true)
