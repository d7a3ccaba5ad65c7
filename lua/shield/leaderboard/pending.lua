-- Sees a call through that needs the caller: to run one of its functions, or to wait. Both happen here, outside
-- the native module, where they are free to yield.
local errors = require("shield.leaderboard.errors")
local native = require("shield.leaderboard.native")

local pending = {}

---A call under way in the native module.
---@alias shield.leaderboard.Pending userdata

---Pauses the coroutine. The wake socket tells when the call is ready, unless `is_silent`.
---@alias shield.leaderboard.Wait fun(call: shield.leaderboard.Pending, is_silent?: boolean)

---@param callback function
---@param ids any[]
---@param source string? the realm or the scope, if there are several
---@return any[]? new_ids nil if it has returned nothing for one
---@return string? unmapped that one
local function map_each(callback, ids, source)
  for index = 1, #ids do
    local new_id = callback(ids[index], source)
    if new_id == nil then return nil, ids[index] end
    ids[index] = new_id
  end
  return ids
end

---@param callback function
---@param entries table[]
---@param source string?
---@return table[]
local function map_fields_of_each(callback, entries, source)
  for _, entry in ipairs(entries) do
    entry.fields, entry.time = callback(entry.player_id, entry.fields, source)
  end
  return entries
end

---@param call shield.leaderboard.Pending
---@param name string
---@param callback function
---@param first any
---@param second any
local function answer(call, name, callback, first, second)
  local ok, result, reason
  local maps_each = name == "map_id" or name == "map_scope"
  if maps_each then
    ok, result, reason = errors.pcall(map_each, callback, first, second)
  elseif name == "map_fields" then
    ok, result = errors.pcall(map_fields_of_each, callback, first, second)
  else
    ok, result, reason = errors.pcall(callback, first, second)
  end
  local failure
  if not ok then
    failure = name .. " raised: " .. errors.describe(result)
  elseif maps_each and not result then
    failure = ("%s returned nil for %q; return an id, or false to leave it out"):format(name, reason)
  elseif name == "handler" and (result == false or result == nil and reason ~= nil) then
    failure = "handler returned " .. tostring(result) .. (reason ~= nil and ": " .. errors.describe(reason) or "")
  end
  pcall(
    native.answer,
    call,
    failure,
    ok and maps_each and result or nil,
    ok and name == "map_fields" and result or nil,
    name
  )
end

---@param call shield.leaderboard.Pending
---@param wait shield.leaderboard.Wait
---@param is_silent? boolean
---@return false? failed
---@return shield.leaderboard.Error?
local function pause(call, wait, is_silent)
  local ok, raised = errors.pcall(wait, call, is_silent)
  if ok then return end
  local _, unfinished = errors.unwrap(pcall(native.wait, call, 0))
  local maybe_applied = type(unfinished) ~= "table" or unfinished.maybe_applied ~= false
  return errors.fail("handler_failed", "wait raised: " .. errors.describe(raised), maybe_applied)
end

---@param call shield.leaderboard.Pending
---@param wait shield.leaderboard.Wait?
---@param callbacks table<string, function>?
---@param step boolean|string|nil
---@param ... any
---@return boolean, any ...
local function advance(call, wait, callbacks, step, ...)
  if type(step) == "boolean" then return step, ... end
  if step and callbacks then
    answer(call, step, callbacks[step], ...)
  elseif wait then
    local failed, err = pause(call, wait)
    if failed == false then return failed, err end
  end
  return advance(call, wait, callbacks, errors.unwrap(pcall(native.step, call)))
end

---@param call shield.leaderboard.Pending
---@param wait shield.leaderboard.Wait?
---@param callbacks table<string, function>?
---@return boolean, any ...
function pending.finish(call, wait, callbacks)
  return advance(call, wait, callbacks, errors.unwrap(pcall(native.step, call)))
end

local methods = {}

---@param call shield.leaderboard.Pending
---@return boolean
function methods.ready(call) return select(2, pcall(native.is_ready, call)) == true end

---@param call shield.leaderboard.Pending
---@param wait shield.leaderboard.Wait?
---@param timeout_ms any
---@return boolean, any ...
function methods.wait(call, wait, timeout_ms)
  local limit_ms = wait and native.timeout_ms(timeout_ms)
  if wait and limit_ms then
    local deadline = native.elapsed_ms() + limit_ms
    while not native.is_ready(call) and native.elapsed_ms() < deadline do
      local failed, err = pause(call, wait, true)
      if failed == false then return failed, err end
    end
    timeout_ms = 0
  end
  return errors.unwrap(pcall(native.wait, call, timeout_ms))
end

local Ticket = {}

---Methods are bound on first use, so that a dot works as a colon does, and a dropped ticket costs nothing more.
---@param self table
---@param name any
---@return function?
function Ticket.__index(self, name)
  local method = methods[name]
  if not method then return nil end
  self[name] = function(first, second)
    if rawequal(getmetatable(first), Ticket) then return method(first[1], first[2], second) end
    return method(self[1], self[2], first)
  end
  return self[name]
end

---@param call shield.leaderboard.Pending
---@param wait shield.leaderboard.Wait? how its own `wait` pauses, if it must not block
---@return shield.leaderboard.Ticket
function pending.ticket(call, wait) return setmetatable({ call, wait }, Ticket) end

return pending
