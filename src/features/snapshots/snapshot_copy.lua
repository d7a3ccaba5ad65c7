-- Copies one ranking into a snapshot, some entries at a time: the ranked, then the hidden, then the saved. An entry
-- that does not change is met in the first two, and any other in the last. Copying one twice does no harm.
--
-- `progress` has the `stage`, and in it an `id` and a `key`, or as `cursor` the place of a scan.
-- `is_full` is for a snapshot with `top`.
local args = require("args")
local entries = require("entries")
local gate = require("gate")
local index = require("index")
local keys = require("keys")
local kind = require("kind")
local layout = require("layout")
local saved = require("saved")
local scan = require("scan")
local standing = require("standing")
local upkeep = require("upkeep")

local snapshot_copy = {}

-- How much more this script may do, in entries.
snapshot_copy.allowance = args.allowance
snapshot_copy.has_had_bans = false
snapshot_copy.BYTES_PER_ENTRY = 2048
snapshot_copy.IDS_PER_COMMAND = 128

---The capacity, and whoever shares the rank of the last entry within it.
---@return integer
function snapshot_copy.count_kept(target)
  if kind.shares_ranks then
    local last = layout.range(target, args.capacity - 1, args.capacity - 1)
    if last[1] then
      local _, key = layout.listed(last, 1)
      return standing.count_no_worse(target, key)
    end
  end
  return args.capacity
end

---@param found (string|false)[] the players' keys now
---@return boolean is_past_top whether the last of them is unchanged and too poor to be kept
function snapshot_copy.store(ranking, target, ids, found, has_data)
  snapshot_copy.allowance = snapshot_copy.allowance - #ids
  if #ids == 0 then return false end
  local records = redis.call("EXISTS", ranking.saved) == 1 and redis.call("HMGET", ranking.saved, unpack(ids)) or {}
  local data = has_data and redis.call("HMGET", ranking.data, unpack(ids)) or {}
  local bans, new_data, bytes = snapshot_copy.has_had_bans and gate.find_bans(ids) or {}, {}, 0
  for at = 1, #ids do
    local key, text = found[at], data[at]
    if records[at] then
      local old_key, old_text = saved.at(records[at], args.moment)
      if old_key then
        key, text = old_key ~= "" and old_key, old_text ~= "" and old_text
      end
      bytes = bytes + #records[at]
    end
    if key and text then
      new_data[#new_data + 1] = ids[at]
      new_data[#new_data + 1] = text
      bytes = bytes + #text
    end
    if kind.league and key then redis.call("HSET", keys.seats, ids[at], "|" .. ranking.scope) end
    -- An unban that has begun may have passed this ranking already.
    if key and bans[at] == "banned" then
      entries.move_hidden(target, ids[at], redis.call("HGET", target.hidden, ids[at]), key)
      key = false
    end
    found[at] = key
  end
  -- Only a team's total would notice an entry that is copied twice.
  entries.move_all(target, ids, kind.teams and layout.find_all(target, ids) or {}, found)
  if kind.teams then snapshot_copy.allowance = snapshot_copy.allowance - 3 * #ids end
  if #new_data > 0 then redis.call("HSET", target.data, unpack(new_data)) end
  snapshot_copy.allowance = snapshot_copy.allowance - bytes / snapshot_copy.BYTES_PER_ENTRY
  if not args.capacity then return false end
  upkeep.trim(target, snapshot_copy.count_kept(target), #ids)
  snapshot_copy.allowance = snapshot_copy.allowance - 2 * #ids
  return found[#ids] and not records[#ids] and not layout.find(target, ids[#ids])
end

function snapshot_copy.copy_ranked(ranking, target, progress, page, has_data)
  local first = 0
  if progress.id then
    local before, is_taken = layout.seek(ranking, progress.id, progress.key)
    first = is_taken and before + 1 or before
  end
  local total = redis.call("ZCARD", ranking.ranks)
  while first < total do
    if snapshot_copy.allowance <= 0 then return end
    local count, ids, found = math.min(page, total - first), {}, {}
    local range = layout.range(ranking, first, first + count - 1)
    for nth = 1, count do
      ids[nth], found[nth] = layout.listed(range, nth)
    end
    first, progress.id, progress.key = first + count, ids[count], found[count]
    if snapshot_copy.store(ranking, target, ids, found, has_data) then break end
  end
  progress.stage, progress.cursor = "hidden", "0"
end

---Moves the cursor on. It ends as "0", for the next stage.
---@return string[] listed ids and values in turn
function snapshot_copy.next_page(hash, progress, count)
  local listed, place = scan.next("HSCAN", hash, redis.call("HLEN", hash), progress.cursor, count)
  progress.cursor = place or "0"
  return listed
end

function snapshot_copy.copy_scanned(ranking, target, progress, has_data)
  local is_hidden = progress.stage == "hidden"
  local listed = snapshot_copy.next_page(is_hidden and ranking.hidden or ranking.saved, progress, "64")
  -- A small hash comes whole, and Redis's settings say how large a small one may be.
  for first = 1, #listed, 2 * snapshot_copy.IDS_PER_COMMAND do
    local ids, found = {}, {}
    for at = first, math.min(first + 2 * snapshot_copy.IDS_PER_COMMAND - 1, #listed), 2 do
      if listed[at] ~= "" then
        ids[#ids + 1] = listed[at]
        found[#ids] = is_hidden and listed[at + 1]
      end
    end
    snapshot_copy.store(ranking, target, ids, found, has_data and is_hidden)
  end
  snapshot_copy.allowance = snapshot_copy.allowance - #listed / 2 - 2
  if progress.cursor == "0" then progress.stage = is_hidden and "saved" or args.capacity and "trim" or "finished" end
end

---A hidden entry below the `top` would come back ahead of better ones that were left out.
function snapshot_copy.trim_hidden(target, progress)
  local listed = snapshot_copy.next_page(target.hidden, progress, "16")
  for at = 1, #listed, 2 do
    local key = listed[at + 1]
    local above = kind.shares_ranks and standing.count_better(target.ranks, key) or layout.seek(target, listed[at], key)
    if above >= args.capacity then entries.remove(target, listed[at]) end
  end
  snapshot_copy.allowance = snapshot_copy.allowance - 4 * #listed - 2
  if progress.cursor == "0" then progress.stage = "finished" end
end

function snapshot_copy.count_left_out(ranking, target, scope)
  local size = saved.at(redis.call("HGET", ranking.saved, ""), args.moment) or saved.size(ranking)
  local left_out = size - saved.size(target)
  if left_out > 0 then redis.call("HSET", keys.left_out, scope, string.format("%d", left_out)) end
end

---Goes on until the ranking is finished or the allowance is spent.
---@return boolean is_finished
function snapshot_copy.advance(ranking, target, scope, progress)
  local has_data = redis.call("EXISTS", ranking.data) == 1
  -- A ban has freed a place, and the player who is next may have been passed over.
  if progress.is_full and redis.call("ZCARD", target.ranks) < args.capacity then
    progress.stage, progress.id = "ranked", nil
  end
  if progress.stage == "ranked" then
    snapshot_copy.copy_ranked(
      ranking,
      target,
      progress,
      (has_data or args.capacity or kind.teams) and 32 or 128,
      has_data
    )
  end
  while progress.stage ~= "finished" and snapshot_copy.allowance > 0 do
    if progress.stage == "trim" then
      snapshot_copy.trim_hidden(target, progress)
    else
      snapshot_copy.copy_scanned(ranking, target, progress, has_data)
    end
  end
  -- At once, so that bans find it.
  if redis.call("EXISTS", target.ranks, target.hidden) > 0 then index.add(args.stored_period .. ":" .. scope) end
  progress.is_full = args.capacity and redis.call("ZCARD", target.ranks) >= args.capacity
  if progress.stage ~= "finished" then return false end
  if progress.is_full then snapshot_copy.count_left_out(ranking, target, scope) end
  return true
end

return snapshot_copy
