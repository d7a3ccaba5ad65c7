-- Opens every script that handles entries. ARGV[1] describes the board; `Board::shape` packs it.
local call = redis.call
local STATE, RANKS, POSITIONS, DATA, LEVELS, HIDDEN = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5], KEYS[6]
local direction, numbering, field_bytes, stamp_sign, settings_at = struct.unpack('>BBBb', ARGV[1])
local descending, shares_ranks, dense = direction == 1, numbering > 0, numbering == 2
local RANK = descending and 'ZREVRANK' or 'ZRANK'
local RANGE = descending and 'ZREVRANGE' or 'ZRANGE'

-- Sums of whole numbers are exact or nil. Fractions add as doubles do.
local function add_exactly(a, b)
  local sum = a + b
  if a % 1 == 0 and b % 1 == 0 and (sum - a ~= b or sum - b ~= a) then return nil end
  return sum
end

