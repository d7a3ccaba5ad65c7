-- Neighbouring entries of one ranking, as a script replies with them.
local args = require("args")
local keys = require("keys")
local kind = require("kind")
local layout = require("layout")
local linker = require("linker")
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
    if own >= total then return total, 0 end
    first = own - (limit - limit % 2) / 2
    if first + limit > total then first = total - limit end
    if first < 0 then first = 0 end
  end
  return first, first + limit < total and limit or total - first
end

-- As many as one command fetches data for.
listing.PORTION = 128

---@return integer bytes of the texts from this place on
function listing.size(texts, from)
  local bytes = 0
  for at = from, #texts do
    bytes = bytes + #(texts[at] or "")
  end
  return bytes
end

---Adds what the hash has for these players to `texts`.
function listing.fetch(hash, ids, texts)
  local fetched = #texts
  for at, text in ipairs(redis.call("HMGET", hash, unpack(ids))) do
    texts[fetched + at] = text
  end
end

---Adds the data and the profiles that follow the first portion. Past a megabyte, the caller fetches the rest.
function listing.fetch_more(ranking, range, count, data, profiles)
  local bytes = 0
  for from = listing.PORTION + 1, count, listing.PORTION do
    bytes = bytes + listing.size(data, from - listing.PORTION) + listing.size(profiles, from - listing.PORTION)
    if bytes >= 1048576 then return end
    local ids = layout.listed_ids(range, from, math.min(from + listing.PORTION - 1, count))
    if #data > 0 then listing.fetch(ranking.data, ids, data) end
    if kind.profiles then listing.fetch(keys.profiles, ids, profiles) end
  end
end

---@return table window as `window.lua` replies
function listing.read(ranking, first, count, wants_data)
  if count <= 0 then return { first, first, {}, {} } end
  local range, data, profiles = layout.range(ranking, first, first + count - 1), {}, {}
  local has_data = wants_data and redis.call("EXISTS", ranking.data) == 1
  if has_data or kind.profiles and wants_data then
    local ids = layout.listed_ids(range, 1, count < listing.PORTION and count or listing.PORTION)
    if has_data then data = redis.call("HMGET", ranking.data, unpack(ids)) end
    if kind.profiles then profiles = redis.call("HMGET", keys.profiles, unpack(ids)) end
    if count > listing.PORTION then
      local fetch_more = linker.on_demand(listing.fetch_more)
      fetch_more(ranking, range, count, data, profiles)
    end
  end

  local above = first
  if kind.shares_ranks then
    local _, key = layout.listed(range, 1)
    above = standing.ranks_above(ranking, key, first)
  end
  if kind.league and redis.call("EXISTS", ranking.result) == 1 then
    local ids = layout.listed_ids(range, 1, count)
    return { first, above, range, data, profiles, redis.call("HMGET", ranking.result, unpack(ids)) }
  end
  return { first, above, range, data, (kind.profiles or kind.league) and profiles or nil }
end

return listing
