-- Wakes a host's coroutines when their calls are ready. The native module writes a byte to a loopback
-- connection, which is something that every event loop can wait on.
local native = require("shield.leaderboard.native")

---@class shield.leaderboard.WakeConnection
---@field listen fun(): boolean Waits for a byte. False ends the listening.
---@field close fun()

---@class shield.leaderboard.Host
---@field spawn fun(task: function): any Runs the task as a coroutine of its own. Truthy if it means to.
---@field connect fun(port: integer): shield.leaderboard.WakeConnection?
---@field new_token fun(): any
---@field reuses_tokens? boolean A token is costly to make, and a late `resume` of it does no harm.
---@field suspend fun(token: any, is_brief: boolean) `is_brief`: perhaps nothing will resume it, so it must end soon.
---@field resume fun(token: any)
---@field nap fun() Pauses as briefly as the host's timers allow.

local waiter = {}

-- Nil on a Lua that cannot tell.
local is_yieldable = native.is_yieldable or coroutine.isyieldable -- luacheck: ignore 143

local RETRY_MS = 1000
local MOST_SPARE_TOKENS = 1024
local CANNOT_YIELD = "Lua cannot yield here, as in a sort or gsub callback; make the call outside it, or use lb.async"

---Ends the listening from the other side. The next wait starts it again.
waiter.stop_listening = native.wake_socket.close

---@param host shield.leaderboard.Host
---@return shield.leaderboard.Wait
function waiter.new(host)
  ---@type table<any, shield.leaderboard.Pending>
  local waiting = {}
  local spare_tokens = {}
  -- nginx may drop a task that it has accepted, so only the task itself can say that it is listening.
  local is_starting, is_listening, next_try = false, false, 0

  ---@param everyone boolean
  local function wake(everyone)
    for token, call in pairs(waiting) do
      if everyone or native.is_ready(call) then
        waiting[token] = nil
        host.resume(token)
      end
    end
  end

  local function listen()
    local port = native.wake_socket.open()
    local connection = port and host.connect(port)
    if not connection then return end
    if native.wake_socket.connect() then
      next_try = 0
      repeat
        native.wake_socket.rearm()
        wake(false)
      until not connection.listen()
    end
    connection.close()
  end

  local function keep_listening()
    if is_listening then return end
    is_starting, is_listening = false, true
    pcall(listen)
    is_listening = false
    wake(true)
  end

  return function(call, is_silent)
    -- A host books the wake-up before it yields. If the yield failed, that would end the coroutine's next wait.
    if is_yieldable and not is_yieldable() then error(CANNOT_YIELD, 0) end
    if not is_listening and native.elapsed_ms() >= next_try then
      next_try = native.elapsed_ms() + RETRY_MS
      is_starting = host.spawn(keep_listening) and true or false
    end
    if is_silent or not (is_starting or is_listening) then return host.nap() end
    local token = table.remove(spare_tokens) or host.new_token()
    waiting[token] = call
    host.suspend(token, not is_listening)
    waiting[token] = nil
    if host.reuses_tokens and #spare_tokens < MOST_SPARE_TOKENS then spare_tokens[#spare_tokens + 1] = token end
  end
end

return waiter
