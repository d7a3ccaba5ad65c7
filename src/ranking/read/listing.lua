-- Neighbouring entries of one ranking, as a script replies with them.
local args = require("args")
local keys = require("keys")
local kind = require("kind")
local layout = require("layout")
local standing = require("standing")

local listing = {}

---Where the window that the arguments describe lies. `window.lua` lists them.
---@return integer first, integer count
function listing.find(ranking)
  local limit, total = args.limit, redis.call("ZCARD", ranking.ranks)
  if args.cap then total = math.min(total, args.cap) end
  local first
  if kind.seeks then
    local before, is_taken
    if layout.find(ranking, args.id) == args.key then
      before, is_taken = standing.index(ranking, args.id, args.key), true
    else
      before, is_taken = layout.seek(ranking, args.id, args.key)
    end
    first = math.min(is_taken and args.is_past and before + 1 or before, total)
    if args.anchor == "before" then
      limit = math.min(limit, first)
      first = first - limit
    end
  elseif args.anchor == "index" then
    first = math.min(args.index, total)
  else
    local key = kind.packed or layout.find(ranking, args.id)
    local own = key and standing.index(ranking, args.id, key) or total
    first = own >= total and total or math.max(0, math.min(own - math.floor(limit / 2), total - limit))
  end
  return first, math.min(limit, total - first)
end

---Adds what the hash has for these players to `texts`.
---@return integer bytes
function listing.fetch(hash, ids, texts)
  local bytes, fetched = 0, #texts
  for at, text in ipairs(redis.call("HMGET", hash, unpack(ids))) do
    texts[fetched + at] = text
    bytes = bytes + #(text or "")
  end
  return bytes
end

---@return table window as `window.lua` replies
function listing.read(ranking, first, count, wants_data)
  if count <= 0 then return { first, first, {}, {} } end
  local range, data, profiles = layout.range(ranking, first, first + count - 1), {}, {}
  local has_data = wants_data and redis.call("EXISTS", ranking.data) == 1
  -- Past a megabyte, the caller fetches the rest.
  local bytes, fetched = 0, 0
  while (has_data or kind.profiles and wants_data) and fetched < count and bytes < 1048576 do
    local ids = {}
    for nth = fetched + 1, math.min(fetched + 128, count) do
      ids[nth - fetched] = layout.listed(range, nth)
    end
    if has_data then bytes = bytes + listing.fetch(ranking.data, ids, data) end
    if kind.profiles then bytes = bytes + listing.fetch(keys.profiles, ids, profiles) end
    fetched = fetched + #ids
  end

  local above = first
  if kind.shares_ranks then
    local _, key = layout.listed(range, 1)
    above = standing.ranks_above(ranking, key, first)
  end
  if kind.league and redis.call("EXISTS", ranking.result) == 1 then
    local ids = {}
    for nth = 1, count do
      ids[nth] = layout.listed(range, nth)
    end
    return { first, above, range, data, profiles, redis.call("HMGET", ranking.result, unpack(ids)) }
  end
  return { first, above, range, data, (kind.profiles or kind.league) and profiles or nil }
end

return listing
