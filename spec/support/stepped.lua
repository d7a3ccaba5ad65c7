-- One call of the library in another process, which stalls before each request to Redis until it is let go.
local process = require("spec.support.process")
local system = require("spec_system")

local STALLING = "LD_PRELOAD=$PWD/target/spec_preload.so SPEC_STEPPED=1"

local Stepped = {}
Stepped.__index = Stepped

local function follow(started) return setmetatable({ sent = 0, process = started, line = started:line() }, Stepped) end

-- `call` is a Lua expression that may use `lb` and `given`.
local function start(call, given)
  local code = ([[
    local ok, result = %s
    print(require("dkjson").encode({ ok = ok, result = result }))]]):format(call)
  return follow(process.start(code, given, STALLING))
end

-- A command line in place of a call. What it prints is dropped.
local function start_command(line)
  local started = process.start_command(line, STALLING)
  function started:line()
    for text in self.pipe:lines() do
      local stall = text:match("sending$") or text:match("sending more$")
      if stall then return stall end
    end
  end
  return follow(started)
end

function Stepped:is_stalled() return self.line == "sending" or self.line == "sending more" end

-- Lets requests go until this many have gone. False if the call ended first.
function Stepped:run_to(count)
  while self:is_stalled() and self.sent < count do
    if self.line == "sending" then self.last_round_trip = self.sent + 1 end
    system.release(tonumber(self.process.pid), false)
    self.sent, self.line = self.sent + 1, self.process:line()
  end
  return self:is_stalled()
end

function Stepped:run_until(condition)
  while not condition() do
    assert(self:run_to(self.sent + 1), "the call ended first")
  end
end

-- What the call returns.
function Stepped:finish()
  if self:is_stalled() then
    system.release(tonumber(self.process.pid), true)
    self.line = self.process:line()
  end
  self.process:finish()
  local outcome = assert(require("dkjson").decode(self.line), self.line)
  return outcome.ok, outcome.result
end

function Stepped:kill() self.process:kill() end

return setmetatable({ command = start_command }, { __call = function(_, ...) return start(...) end })
