-- Runs a write's program on a packed entry. A step is the operator, the field's number, the value as it would be
-- stored or the amount, what one unit of the field is worth in the score, and the field's range. For a sum that
-- stops, its bound takes the place of the lower end.
local kind = require("kind")
local operators = require("operators")

local combine = {}

---@param is_first boolean? `old` is only what a newcomer starts from
---@return string? key `old` itself if nothing changes, and nil if a sum does not fit
---@return boolean|integer outcome whether the write has lost, or the number of the field that overflows
function combine.apply(old, program, is_first)
  local before = old + 0
  local score = kind.lone_number and before or before - before % 1
  local at, length, has_prevailed, verdict = 1, #program, false, nil
  while at <= length do
    local operator, field, operand, unit, min, limit
    operator, field, operand, unit, min, limit, at = struct.unpack(">BBdddd", program, at)
    local stored = score
    if not kind.lone_number then
      stored = (score - score % unit) / unit
      if field > 1 then stored = stored % limit end
    end

    local value = stored
    if operator == operators.ADD then
      value, has_prevailed = stored + operand, true
      if value < min or value >= limit then return nil, field end
      if kind.exact_number and operators.is_rounded(stored, operand, value) then return nil, field end
    elseif kind.stops and operator >= operators.ADD_UP_TO then
      local sign, bound = operator == operators.ADD_UP_TO and 1 or -1, min
      value, has_prevailed = stored + operand, true
      if sign * value > sign * bound then
        value = sign * stored > sign * bound and stored or bound
      elseif kind.exact_number and operators.is_rounded(stored, operand, value) then
        return nil, field
      end
    elseif kind.carries and is_first then
      value = operand
    elseif kind.compares then
      local comparison = operand == stored and 0 or (operand > stored) == kind.descending and 1 or -1
      local replaces
      replaces, verdict = operators.judge(operator, comparison, verdict)
      if replaces then
        value, has_prevailed = operand, true
      end
    end
    score = kind.lone_number and value or score + (value - stored) * unit
  end

  local has_lost = length > 0 and not has_prevailed or (verdict or 1) <= 0
  if kind.carries and is_first then
    has_lost = false
  elseif score == before then
    return old, has_lost
  end
  if kind.lone_number and (score % 1 ~= 0 or math.abs(score) >= 1e15) then
    return string.format("%.17g", score), has_lost
  end
  return string.format("%d", score), has_lost
end

---`apply` for a write that only adds to integers, whose effect on the score the caller works out. The program is that
---amount and the range of scores that can take it. Then comes the same for each later field, on the score's remainder.
---@return string? key
---@return false|integer outcome
function combine.sum(old, program)
  local score = old + 0
  local amount, min, limit, at = struct.unpack(">ddd", program)
  if score < min or score >= limit then return nil, 1 end
  for step = at, #program, 25 do
    local field, modulus, field_min, field_limit = struct.unpack(">Bddd", program, step)
    local remainder = score % modulus
    if remainder < field_min or remainder >= field_limit then return nil, field end
  end
  return amount == 0 and old or string.format("%d", score + amount), false
end

---Whether a write wins whose fields all win or lose as one.
---@return boolean
function combine.wins(given, old)
  local score, before = given + 0, kind.lone_number and old + 0 or old - old % 1
  return score ~= before and (score > before) == kind.descending
end

---@param expected string after one byte, for some fields: the number, the value as it is stored, the unit and the limit
---@return boolean
function combine.matches(key, expected)
  for at = 2, #expected, 25 do
    local field, value, unit, limit = struct.unpack(">Bddd", expected, at)
    local stored = key + 0
    if not kind.lone_number then stored = (stored - stored % unit) / unit end
    if (field > 1 and stored % limit or stored) ~= value then return false end
  end
  return true
end

return combine
