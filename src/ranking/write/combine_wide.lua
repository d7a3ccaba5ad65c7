-- Runs a write's program on a wide entry. A step is the operator, the field's number, the value as it would be stored
-- or the amount, what the field holds, whether it is stored inverted, and its range. For a sum that stops, the bound
-- follows as it is stored.
--
-- Lua's numbers here are doubles, and `<` on strings follows the server's locale. So a field's eight bytes are handled
-- as two halves, `high` and `low`.
local kind = require("kind")
local layout = require("layout")
local operators = require("operators")

local combine = {}

combine.WORD = 4294967296
combine.SIGN = 2147483648
-- What a field holds, if not numbers whose whole sums are exact.
combine.INTEGERS = 1
combine.ROUNDED_NUMBERS = 2

---@return number high, number low
function combine.flip(high, low) return combine.WORD - 1 - high, combine.WORD - 1 - low end

---@return number? high, number? low nothing if the sum does not fit
function combine.add_integer(high, low, operand, min, limit)
  local amount_high, amount_low = struct.unpack(">i4I4", operand)
  high, low = high - combine.SIGN + amount_high, low + amount_low
  if low >= combine.WORD then
    high, low = high + 1, low - combine.WORD
  end
  local upper = high * 4294967296.0
  if upper >= min and low < limit - upper then return high + combine.SIGN, low end
end

---@return number? high, number? low nothing if the sum does not fit
function combine.add_number(high, low, operand, min, limit, rounds)
  if high < combine.SIGN then
    high, low = combine.flip(high, low)
  else
    high = high - combine.SIGN
  end
  local value, amount = struct.unpack(">d", struct.pack(">I4I4", high, low)), struct.unpack(">d", operand)
  local sum = value + amount
  if not (sum >= min and sum < limit) or not rounds and operators.is_rounded(value, amount, sum) then return nil end
  high, low = struct.unpack(">I4I4", struct.pack(">d", sum))
  if sum < 0 then return combine.flip(high, low) end
  return high % combine.SIGN + combine.SIGN, low
end

---@return string? cell nil if the sum does not fit
function combine.add(cell, operand, holds, is_inverted, min, limit)
  local high, low = struct.unpack(">I4I4", cell)
  if is_inverted then
    high, low = combine.flip(high, low)
  end
  local add = holds == combine.INTEGERS and combine.add_integer or combine.add_number
  high, low = add(high, low, operand, min, limit, holds == combine.ROUNDED_NUMBERS)
  if not high then return nil end
  if is_inverted then
    high, low = combine.flip(high, low)
  end
  return struct.pack(">I4I4", high, low)
end

---@return -1|0|1 comparison 1 if the operand is better
function combine.compare(operand, cell)
  if operand == cell then return 0 end
  local given_high, given_low = struct.unpack(">I4I4", operand)
  local high, low = struct.unpack(">I4I4", cell)
  local is_higher = given_high > high or given_high == high and given_low > low
  return is_higher == kind.descending and 1 or -1
end

---@param onward -1|1 what `compare` says of a value that is beyond the bound
---@return string? cell nil if the sum does not fit
function combine.add_until(stop, onward, cell, operand, holds, ...)
  local sum = combine.add(cell, operand, holds, ...)
  -- A sum that is refused for rounding may still be short of the bound.
  local rough = sum or holds ~= combine.INTEGERS and combine.add(cell, operand, combine.ROUNDED_NUMBERS, ...)
  if rough and combine.compare(rough, stop) ~= onward then return sum end
  return combine.compare(cell, stop) == onward and cell or stop
end

---@param is_first boolean? `old` is only the fields that a newcomer starts from
---@return string? key without a stamp; `old` itself if nothing changes, and nil if a sum does not fit
---@return boolean|integer outcome whether the write has lost, or the number of the field that overflows
function combine.apply(old, program, is_first)
  local before = layout.fields(old)
  if kind.carries and is_first then before = old end
  local fields, at, has_prevailed, verdict = before, 1, false, nil
  while at <= #program do
    local operator, field, operand, holds, inverted, min, limit
    operator, field, operand, holds, inverted, min, limit, at = struct.unpack(">BBc8BBdd", program, at)
    local stored, cell = before:sub(8 * field - 7, 8 * field), nil
    if kind.adds and operator == operators.ADD then
      cell = combine.add(stored, operand, holds, inverted == 1, min, limit)
      if not cell then return nil, field end
    elseif kind.stops and operator >= operators.ADD_UP_TO then
      local onward = (operator == operators.ADD_UP_TO) == kind.descending and 1 or -1
      cell = combine.add_until(program:sub(at, at + 7), onward, stored, operand, holds, inverted == 1, min, limit)
      if not cell then return nil, field end
      at = at + 8
    elseif kind.carries and is_first then
      cell = operand
    elseif kind.compares then
      local replaces
      replaces, verdict = operators.judge(operator, combine.compare(operand, stored), verdict)
      cell = replaces and operand
    end
    if cell then
      fields, has_prevailed = fields:sub(1, 8 * field - 8) .. cell .. fields:sub(8 * field + 1), true
    end
  end
  if kind.carries and is_first then return fields, false end
  local has_lost = program ~= "" and not has_prevailed or (verdict or 1) <= 0
  return fields == before and old or fields, has_lost
end

---@param expected string after one byte, for some fields: the number, and the value as it is stored
---@return boolean
function combine.matches(key, expected)
  for at = 2, #expected, 9 do
    local field, cell = struct.unpack(">Bc8", expected, at)
    if key:sub(8 * field - 7, 8 * field) ~= cell then return false end
  end
  return true
end

---Whether a write wins whose fields all win or lose as one.
---@return boolean
function combine.wins(given, old) return layout.is_better(given, old) end

---A wide entry has no shorter way to add.
function combine.sum(old, program) return combine.apply(old, program) end

return combine
