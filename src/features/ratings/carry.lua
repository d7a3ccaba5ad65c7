-- A player's first write of a period starts from a part of what they had in the period before.
local keys = require("keys")
local kind = require("kind")

local carry = {}

---@return string|false key the player's in the period before, hidden or not
function carry.previous(id)
  local key
  if kind.packed then
    key = redis.call("ZSCORE", keys.previous_ranked, id)
  else
    key = redis.call("HGET", keys.previous_ranked, id)
  end
  if kind.qualifies and not key then key = redis.call("HGET", keys.previous_unqualified, id) end
  return key or redis.call("HGET", keys.previous_hidden, id)
end

---The part of a gain that is carried. Of a whole one it is exact, and rounded down.
---@return number
function carry.share(gain, is_whole, numerator, denominator)
  if not is_whole then return gain * numerator / denominator end
  local rest = math.fmod(gain, denominator)
  return (gain - rest) / denominator * numerator + math.floor(rest * numerator / denominator)
end

return carry
