-- What every write checks first, in one command: the definition, the closed period and bans.
local args = require("args")
local keys = require("keys")
local kind = require("kind")
local saved = require("saved")
local stamps = require("stamps")
local status = require("status")

local gate = {}

---@param ban_field string the field of one player's ban, or "bans", which says whether there has been any
---@return boolean is_open false if the caller's definition is outdated, or the board is frozen
---@return string|false period_refusal the status of every row, if the period is closed or the time is wrong
---@return string|false ban
function gate.check(epoch, closed_field, ban_field)
  if kind.saves then
    local state = redis.call(
      "HMGET",
      keys.state,
      saved.REACHED,
      saved.DONE,
      saved.REQUESTED,
      "open",
      closed_field,
      ban_field,
      "stamp"
    )
    saved.state = state
    if kind.stamped then stamps.last = tonumber(state[7]) or 0 end
    return state[4] == epoch, state[5] and status.CLOSED or kind.untimely and args.untimely, state[6]
  elseif kind.stamped then
    local state = redis.call("HMGET", keys.state, "open", closed_field, ban_field, "stamp")
    stamps.last = tonumber(state[4]) or 0
    return state[1] == epoch, state[2] and status.CLOSED or kind.untimely and args.untimely, state[3]
  else
    local state = redis.call("HMGET", keys.state, "open", closed_field, ban_field)
    return state[1] == epoch, state[2] and status.CLOSED or kind.untimely and args.untimely, state[3]
  end
end

---The guard of a write that needs some more of the state.
---@return boolean is_open, string|false ...
function gate.read(...)
  local state = redis.call("HMGET", keys.state, "open", ...)
  return state[1] == args.epoch, unpack(state, 2)
end

---@return (string|false)[] bans
function gate.find_bans(ids)
  local fields = {}
  for at = 1, #ids do
    fields[at] = "ban:" .. ids[at]
  end
  return redis.call("HMGET", keys.state, unpack(fields))
end

return gate
