-- On a board with `qualifying`, an entry that is short of it is kept in `ranking.unqualified`, and not in the ranks.
local args = require("args")
local kind = require("kind")

local qualifying = {}

---`args.qualifying` is the worst first field that is ranked, as it is stored.
---@return boolean
function qualifying.is_met(key)
  local first, least
  if kind.packed then
    first, least = key + 0, struct.unpack(">d", args.qualifying)
    if not kind.lone_number then first = (first - first % args.first_unit) / args.first_unit end
  else
    local high, low = struct.unpack(">I4I4", key)
    local least_high, least_low = struct.unpack(">I4I4", args.qualifying)
    first, least = high == least_high and low or high, high == least_high and least_low or least_high
  end
  return first == least or (first > least) == kind.descending
end

return qualifying
