-- Says where the players of a window stood in another ranking of the partition.
--
-- args   as for window.lua, and other_cap
-- reply  the ids, and for each its rank in the other, or 0
local args = require("args")
local keys = require("keys")
local kind = require("kind")
local layout = require("layout")
local listing = require("listing")
local standing = require("standing")

local ranking, source = keys.ranking(1), keys.ranking(2)
local first, count = listing.find(ranking)
if count <= 0 then return { {}, {} } end
local ids, ranks, cap = layout.ids(ranking, first, first + count - 1), {}, args.other_cap

if kind.shares_ranks then
  for at, key in ipairs(layout.find_all(source, ids)) do
    local is_ranked = key and (not args.other_is_capped or standing.index(source, ids[at], key) < cap)
    ranks[at] = is_ranked and standing.ranks_above(source, key, 0) + 1 or 0
  end
else
  -- Most players have not moved far, and listing a place costs much less than looking for a player.
  local from, near = math.max(0, first - math.floor(count / 4)), {}
  for nth, id in ipairs(layout.ids(source, from, first + count + math.floor(count / 4))) do
    near[id] = from + nth
  end
  for at = 1, count do
    local rank = near[ids[at]]
    if not rank then
      local key = kind.packed or layout.find(source, ids[at])
      rank = (key and standing.index(source, ids[at], key) or -1) + 1
    end
    ranks[at] = rank <= cap and rank or 0
  end
end
return { ids, ranks }
