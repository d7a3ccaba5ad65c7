-- Redis's clock, read once in a script.
local args = require("args")

local clock = {}

clock.reading_us = nil

---@return number
function clock.now_us()
  if not clock.reading_us then
    local time = redis.call("TIME")
    clock.reading_us = time[1] * 1000000 + time[2]
  end
  return clock.reading_us
end

---The time that idleness and the journal go by: the caller's, if that was set on purpose.
---@return number
function clock.upkeep_ms() return args.set_time_ms or math.floor(clock.now_us() / 1000) end

return clock
