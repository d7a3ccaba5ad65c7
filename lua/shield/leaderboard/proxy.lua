-- The object that scripts call. Its methods are described in `types.lua`.
local errors = require("shield.leaderboard.errors")
local native = require("shield.leaderboard.native")
local pending = require("shield.leaderboard.pending")

local BLOCKING, QUEUED, YIELDING = 0, 1, 2

local METHODS = {}
for name in
  ([[
  create_board describe_board list_boards clear_board delete_board alter_board
  set_entry set_entries remove_entry set_data batch
  get_entry get_rank top_n range page around among count percentile rank_for_fields estimate_rank
  get_period list_periods list_scopes close_board merge_boards settle set_time
  ban_player unban_player is_banned erase_player
  export_board import_board ping stats flush
]]):gmatch("%S+")
do
  METHODS[name] = true
end

local call, pcall, rawequal, unwrap = native.call, pcall, rawequal, errors.unwrap

local proxy = {}

---@param binding userdata
---@param manner integer
---@param wait shield.leaderboard.Wait?
---@return shield.leaderboard.Proxy
local function new(binding, manner, wait)
  local self = {}

  ---The native module answers a call that is still under way with `nil` and that call.
  ---@return boolean, any ...
  local function finish(second, third, returned, ok, ...)
    if not returned then return unwrap(returned, ok) end
    if ok ~= nil then return ok, ... end
    if manner == QUEUED then return true, pending.ticket((...), wait) end
    return pending.finish((...), wait, second, third)
  end

  local function yielding(first, pause)
    if not rawequal(first, self) then pause = first end
    if type(pause) ~= "function" then return errors.fail("invalid_args", "wait must be a function") end
    return proxy.yielding(binding, function() pause() end)
  end

  ---Methods are made on first use, since some hosts open a proxy for each request.
  local function index(_, name)
    local member
    if METHODS[name] then
      member = function(a, b, c, d, e, f)
        if rawequal(a, self) then
          a, b, c, d, e = b, c, d, e, f
        end
        return finish(b, c, pcall(call, binding, manner, name, a, b, c, d, e))
      end
    elseif manner ~= QUEUED then
      member = name == "async" and new(binding, QUEUED, wait) or name == "yielding" and yielding or nil
    end
    if member then rawset(self, name, member) end
    return member
  end

  return setmetatable(self, { __index = index, __tostring = function() return "shield.leaderboard.redis proxy" end })
end

---@param binding userdata
---@param wait shield.leaderboard.Wait
---@return shield.leaderboard.Proxy
function proxy.yielding(binding, wait) return new(binding, YIELDING, wait) end

---@param source any a binding's name, a URL or a table of settings
---@param wait shield.leaderboard.Wait? how to pause; without it the proxy blocks
---@return any proxy nil on failure
---@return shield.leaderboard.Error?
function proxy.open(source, wait)
  local ok, binding = unwrap(pcall(native.open, source))
  if not ok then return nil, binding end
  return new(binding, wait and YIELDING or BLOCKING, wait)
end

return proxy
