-- The periods of a script that changes several: the one that was named, and those that follow it.
--
-- `args.closed_fields` has the state's field for each, and `args.later_ms` how much later than the first it expires.
local args = require("args")
local conditions = require("conditions")
local keys = require("keys")
local kind = require("kind")
local row = require("row")
local status = require("status")

local spans = {}

---A later period that was closed by hand is passed over.
---@return integer[] numbers of the periods to change, from 1
function spans.open_periods()
  local open = { 1 }
  for nth, is_closed in
    ipairs(#args.closed_fields > 1 and redis.call("HMGET", keys.state, unpack(args.closed_fields)) or {})
  do
    if nth > 1 and not is_closed then open[#open + 1] = nth end
  end
  return open
end

---A later period may know a newer version, from a server whose day has already turned.
---@return boolean
function spans.is_stale_in_any(rankings, given)
  for _, ranking in ipairs(rankings) do
    if conditions.is_stale(ranking, given.id, given.conditions) then return true end
  end
  return false
end

---@return string result
function spans.remove(rankings, given, period_refusal)
  if kind.has_versions and not period_refusal and spans.is_stale_in_any(rankings, given) then return status.STALE end
  local result = period_refusal or status.UNCHANGED
  for _, ranking in ipairs(period_refusal and {} or rankings) do
    if row.remove(ranking, given.id, false, given.conditions) == status.UPDATED then result = status.UPDATED end
  end
  return result
end

return spans
