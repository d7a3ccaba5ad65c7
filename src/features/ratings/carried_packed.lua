-- What a player starts from on a packed board. A step of `args.carry` is a field's start as it is stored, the fraction
-- that is carried, whether the field is stored inverted, and what one unit of it is worth in the score.
local args = require("args")
local carry = require("carry")

local carried = {}

---@return number|false score false if the player had no entry
function carried.fields(id)
  local previous = carry.previous(id)
  if not previous then return false end
  local rest, score = previous + 0, 0
  for at = 1, #args.carry, 25 do
    local start, numerator, denominator, inverted, unit = struct.unpack(">dI4I4Bd", args.carry, at)
    local stored, sign = unit == 1 and rest or (rest - rest % unit) / unit, 1 - 2 * inverted
    local share = carry.share(sign * (stored - start), stored % 1 + start % 1 == 0, numerator, denominator)
    rest, score = rest % unit, score + (start + sign * share) * unit
  end
  return score
end

return carried
