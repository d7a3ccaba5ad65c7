-- What follows the rows of a write. Each clean-up does a little more than the rows added, so no call meets a backlog.
local args = require("args")
local entries = require("entries")
local expiry = require("expiry")
local index = require("index")
local journal = require("journal")
local keys = require("keys")
local kind = require("kind")
local layout = require("layout")
local requests = require("requests")
local stamps = require("stamps")

local upkeep = {}

---Removes up to `most` entries that are past the `capacity`.
function upkeep.trim(ranking, capacity, most)
  local excess = math.min(redis.call("ZCARD", ranking.ranks) - capacity, most)
  if excess <= 0 then return end
  local worst = layout.range(ranking, -excess, -1)
  for nth = 1, excess do
    entries.remove(ranking, layout.listed(worst, nth), journal.TRIM)
  end
end

---@param has_entries boolean false if every row may have been refused, or a removal
---@param later_ms integer? as `expiry.renew` takes it
---@return string|false oldest as `index.add` gives it, so that the caller can drop the rankings that have expired
function upkeep.after_write(ranking, row_count, has_entries, later_ms)
  local most = 2 * row_count + 5
  if kind.stamped then stamps.save() end
  if kind.capped then upkeep.trim(ranking, args.capacity, most) end
  if kind.has_requests then requests.tidy(most) end

  local is_listed = false
  if kind.expires then
    local left_ms = redis.call("PTTL", ranking.ranks)
    -- A ranking that has its expiry is also in the index.
    is_listed = left_ms >= 0 and left_ms >= args.ttl_ms + (later_ms or 0) - 1000 and keys.all_expire(ranking)
    if not is_listed then expiry.renew(ranking, left_ms, later_ms) end
  end
  if kind.indexed then
    local name = args.ranking
    if kind.many_periods then name = ranking.name end
    if not has_entries and index.remove_if_empty(ranking, name) then return false end
    return not is_listed and index.add(name)
  else
    return false
  end
end

return upkeep
