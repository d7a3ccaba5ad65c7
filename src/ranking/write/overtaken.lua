-- The entries whose rank a write has just worsened. They are always neighbours, and all come after the writer.
local args = require("args")
local kind = require("kind")
local listing = require("listing")
local standing = require("standing")

local overtaken = {}

---The index of the first, and the index after the last.
---@return number first, number past
function overtaken.span(ranking, old, old_index, new, new_index)
  if kind.dense then
    -- Only a new level moves anyone down, and not those below a level that has gone.
    if standing.count_equal(ranking, new) > 1 then return 0, 0 end
    local has_level_gone = old and standing.count_equal(ranking, old) == 0
    return new_index + 1, has_level_gone and standing.count_better(ranking.ranks, old) or math.huge
  elseif kind.shares_ranks then
    return standing.count_no_worse(ranking, new), old and standing.count_no_worse(ranking, old) or math.huge
  else
    return new_index + 1, old and old_index + 1 or math.huge
  end
end

---@param old string|false the writer's key before
---@return table window those who were among the first `n`
function overtaken.list(ranking, n, old, old_index, new, new_index)
  if old == new then return listing.read(ranking, 0, 0, false) end
  local first, past = overtaken.span(ranking, old, old_index, new, new_index)
  -- A writer from further down has pushed the last of them one place on.
  local has_entered = new_index < n and not (old and old_index < n)
  past = math.min(past, has_entered and n + 1 or n)
  -- Past the cap, even someone whom the writer only ties with has lost their rank.
  if kind.capped and has_entered and n == args.max_entries and first >= past then
    first, past = n, n + 1
  end
  return listing.read(ranking, first, math.min(past, redis.call("ZCARD", ranking.ranks)) - first, true)
end

return overtaken
