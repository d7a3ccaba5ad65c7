-- The entry point: `shield.leaderboard.redis(binding)` gives a proxy.
local errors = require("shield.leaderboard.errors")
local native = require("shield.leaderboard.native")
local proxy = require("shield.leaderboard.proxy")

---@class shield.leaderboard.Redis
---@overload fun(binding?: shield.leaderboard.Binding): shield.leaderboard.Proxy, shield.leaderboard.Error?
local redis = {
  version = native.version --[[@as string]],
}

---Sets the process's instances and bindings from a YAML or JSON file, or from a table of the same shape.
---@param source string|table
---@param ... any
---@return boolean ok
---@return shield.leaderboard.Error? err
function redis.configure(source, ...)
  if rawequal(source, redis) then source = ... end
  return errors.unwrap(pcall(native.configure, source))
end

setmetatable(redis --[[@as table]], { __call = function(_, binding) return proxy.open(binding) end })

-- Raw access gets past a strict `_G`. Anything else that already has one of these names is left alone.
local parent = _G ---@type any
for _, name in ipairs({ "shield", "leaderboard" }) do
  if rawget(parent, name) == nil then rawset(parent, name, {}) end
  parent = rawget(parent, name)
  if type(parent) ~= "table" then return redis end
end
rawset(parent, "redis", redis)

return redis
