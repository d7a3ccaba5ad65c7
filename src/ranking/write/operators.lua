-- What a write does to a field. A write that does not simply replace the entry comes with a program: a step for each
-- field that it touches. `program.rs` writes them.
local operators = {}

operators.SET = 1
operators.ADD = 2
operators.BEST = 3
-- The fields with this operator win or lose as one.
operators.BEST_TOGETHER = 4
-- Sums that stop at a bound, which is above or below as the field is stored. One that is beyond it goes no further.
operators.ADD_UP_TO = 5
operators.ADD_DOWN_TO = 6

---Whether the given value replaces the stored one. `verdict` is the comparison that has decided for the fields that
---go together: nil before the first of them, and 0 while they are equal.
---@param comparison -1|0|1 1 if the given value is better
---@return boolean replaces, integer? verdict
function operators.judge(operator, comparison, verdict)
  if operator == operators.SET then return true, verdict end
  if operator == operators.BEST then return comparison > 0, verdict end
  if not verdict or verdict == 0 then verdict = comparison end
  return verdict > 0, verdict
end

---Sums of whole numbers are exact or refused. Fractions add as doubles do.
---@return boolean
function operators.is_rounded(value, amount, sum)
  return value % 1 == 0 and amount % 1 == 0 and (sum - value ~= amount or sum - amount ~= value)
end

return operators
