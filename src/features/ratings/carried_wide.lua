-- What a player starts from on a wide board. A step of `args.carry` is a field's start as it is stored, the fraction
-- that is carried, whether the field is stored inverted, the start as a number, and whether the field holds integers.
local args = require("args")
local carry = require("carry")
local combine = require("combine")

local carried = {}

---@return number value that of the cell with these halves
function carried.value(high, low, is_inverted, is_integer)
  if is_inverted then
    high, low = combine.flip(high, low)
  end
  if is_integer then return (high - combine.SIGN) * combine.WORD + low end
  local is_negative = high < combine.SIGN
  if is_negative then
    high, low = combine.flip(high, low)
  end
  return (struct.unpack(">d", struct.pack(">I4I4", is_negative and high or high - combine.SIGN, low)))
end

---@return string
function carried.cell(value, is_inverted, is_integer)
  local high, low = math.floor(value / combine.WORD), value % combine.WORD
  if not is_integer then
    high, low = struct.unpack(">I4I4", struct.pack(">d", math.abs(value)))
  end
  high = high + combine.SIGN
  if is_inverted ~= (value < 0 and not is_integer) then
    high, low = combine.flip(high, low)
  end
  return struct.pack(">I4I4", high, low)
end

---@return string|false fields false if the player had no entry
function carried.fields(id)
  local previous = carry.previous(id)
  if not previous then return false end
  local fields = ""
  for at = 1, #args.carry, 26 do
    local cell, numerator, denominator, inverted, start, integers = struct.unpack(">c8I4I4BdB", args.carry, at)
    if numerator > 0 then
      local high, low = struct.unpack(">I4I4", previous, #fields + 1)
      local value = carried.value(high, low, inverted == 1, integers == 1)
      value = start + carry.share(value - start, value % 1 + start % 1 == 0, numerator, denominator)
      cell = carried.cell(value, inverted == 1, integers == 1)
    end
    fields = fields .. cell
  end
  return fields
end

return carried
