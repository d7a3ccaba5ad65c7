-- The object that scripts call. Its methods are described in `types.lua`.
local errors = require("shield.leaderboard.errors")
local native = require("shield.leaderboard.native")
local pending = require("shield.leaderboard.pending")

local BLOCKING, QUEUED, YIELDING = 0, 1, 2

local call, pcall, rawequal, unwrap = native.call, pcall, rawequal, errors.unwrap

local proxy = {}

---The URLs of the servers that `testing.start` has given this Lua state.
---@type table<string, true>
proxy.testing_urls = {}

---The caller's functions, by the names under which the native module asks for them.
---@param method { handler_at?: integer, options_at: integer }
---@param arguments any[]
---@return table<string, function>
local function find_callbacks(method, arguments)
  local callbacks, options = { handler = arguments[method.handler_at] }, arguments[method.options_at]
  -- `next` reads raw, as the native module does.
  for name, option in next, type(options) == "table" and options or {} do
    if type(option) == "function" then callbacks[name] = option end
  end
  return callbacks
end

---@param target userdata
---@param manner integer
---@param wait shield.leaderboard.Wait?
---@return shield.leaderboard.Proxy
local function new(target, manner, wait)
  local self = {}

  ---The native module answers a call that is still under way with `nil` and that call.
  ---@param callbacks table<string, function>?
  ---@return boolean, any ...
  local function finish(callbacks, returned, ok, ...)
    if not returned then return unwrap(returned, ok) end
    if ok ~= nil then return ok, ... end
    if manner == QUEUED then return true, pending.ticket((...), wait) end
    return pending.finish((...), wait, callbacks)
  end

  local function yielding(first, pause)
    if not rawequal(first, self) then pause = first end
    if type(pause) ~= "function" then return errors.fail("invalid_args", "wait must be a function") end
    return proxy.yielding(target, function() pause() end)
  end

  local function realm(first, name)
    if not rawequal(first, self) then name = first end
    local ok, inner = unwrap(pcall(native.realm, target, name))
    if not ok then return false, inner end
    return new(inner, manner, wait)
  end

  ---Methods are made on first use, since some hosts open a proxy for each request.
  local function index(_, name)
    local method, member = native.methods[name], nil
    if method then
      local number, calls_back = method.number, method.options_at ~= nil
      member = function(a, b, c, d, e, f)
        if rawequal(a, self) then
          a, b, c, d, e = b, c, d, e, f
        end
        local callbacks = calls_back and find_callbacks(method, { a, b, c, d }) or nil
        return finish(callbacks, pcall(call, target, manner, number, a, b, c, d, e))
      end
    elseif name == "realm" then
      member = realm
    elseif manner ~= QUEUED then
      member = name == "async" and new(target, QUEUED, wait) or name == "yielding" and yielding or nil
    end
    if member then rawset(self, name, member) end
    return member
  end

  return setmetatable(self, { __index = index, __tostring = function() return "shield.leaderboard.redis proxy" end })
end

---@param target userdata
---@param wait shield.leaderboard.Wait
---@return shield.leaderboard.Proxy
function proxy.yielding(target, wait) return new(target, YIELDING, wait) end

---@param source any a binding's name, a URL or a table of settings
---@param wait shield.leaderboard.Wait? how to pause; without it the proxy blocks
---@return any proxy nil on failure
---@return shield.leaderboard.Error?
function proxy.open(source, wait)
  if proxy.testing_urls[source] then source = { url = source, testing = true } end
  local ok, target = unwrap(pcall(native.open, source))
  if not ok then return nil, target end
  return new(target, wait and YIELDING or BLOCKING, wait)
end

return proxy
